package workloads;

/** Ends a chain of methods in native code, so that every Java frame stands still at a call. */
public final class Leaf {
    private static volatile String answer;

    static {
        System.loadLibrary("leaf");
    }

    /** Takes the JVM's stack trace, then burns CPU in leaf_burn. Given 0, it does neither. */
    public static native void spin(int cpuMillis);

    /** The kernel's id of the calling thread. */
    public static native int threadId();

    /** Called from spin, so that no method above has a branch that the warm-up did not take. */
    private static void takeTrace() {
        StackTraceElement[] trace = new Throwable().getStackTrace();
        StringBuilder text = new StringBuilder("tid=").append(threadId()).append(" trace=");
        for (int i = trace.length - 1; i > 0; i--) {
            text.append(trace[i].getClassName()).append(',').append(trace[i].getMethodName())
                    .append(',').append(trace[i].getLineNumber()).append(i > 1 ? ";" : "");
        }
        answer = text.toString();
    }

    /** The thread of the last spin, and its trace: CLASS,METHOD,LINE for each frame, root first. */
    static String answer() {
        return answer;
    }
}
