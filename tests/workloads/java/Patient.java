package workloads;

/** The class that Redefiner replaces with the one of java-redefined/, and back. */
final class Patient {
    static void enter(int cpuMillis) {
        viaLeft(cpuMillis);
    }

    static void viaLeft(int cpuMillis) {
        Leaf.spin(cpuMillis);
    }

    static void viaRight(int cpuMillis) {
        throw new IllegalStateException("only the other version goes right");
    }
}
