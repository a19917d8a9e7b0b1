package workloads;

/**
 * The second version of java/Patient.java. It takes another way to the leaf, and has its methods on
 * other lines and its constants in another order.
 */
final class Patient {
    static void viaRight(int cpuMillis) {
        Leaf.spin(0);
        Leaf.spin(cpuMillis);
    }

    static void viaLeft(int cpuMillis) {
        throw new UnsupportedOperationException("only the other version goes left");
    }

    static void enter(int cpuMillis) {
        viaRight(cpuMillis);
    }
}
