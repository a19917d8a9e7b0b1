package workloads;

/**
 * Burns CPU under a known chain of methods. The commands are "spin CPU_MS", "deep CPU_MS DEPTH" and
 * "thread CPU_MS". Each answers with the callers of burn as the JVM itself gives them, root first.
 * After "cap MS", one round of work counts for at most that much, whatever the clock says.
 */
public final class Spin {
    private static volatile long sink;
    private static StackTraceElement[] trace;
    private static long maxRoundNanos = Long.MAX_VALUE;

    private static void burn(int cpuMillis) {
        trace = new Throwable().getStackTrace();
        long left = cpuMillis * 1_000_000L, last = Commands.threadCpuNanos();
        long value = sink;
        // Under emulation, the interpreter would take longer than the cap for a whole round.
        int steps = maxRoundNanos == Long.MAX_VALUE ? 100_000 : 5_000;
        while (left > 0) {
            for (int i = 0; i < steps; i++) {
                value = (value ^ (value >>> 29)) * 31 + i;
            }
            long now = Commands.threadCpuNanos();
            left -= now - last < maxRoundNanos ? now - last : maxRoundNanos;
            last = now;
        }
        sink = value;
    }

    private static void inner(int cpuMillis) {
        sink++;
        burn(cpuMillis);
        sink++;
    }

    private static void outer(int cpuMillis) {
        sink++;
        inner(cpuMillis);
        sink++;
    }

    private static void descend(int cpuMillis, int depth) {
        if (depth > 1) {
            descend(cpuMillis, depth - 1);
        } else {
            burn(cpuMillis);
        }
    }

    private static void inNewThread(int cpuMillis) throws InterruptedException {
        // The semicolon would split the thread's frame in folded output.
        Thread thread = new Thread(() -> outer(cpuMillis), "late;worker 7");
        thread.start();
        thread.join();
    }

    private static String callersOfBurn() {
        StringBuilder callers = new StringBuilder();
        for (int i = trace.length - 1; i > 0; i--) {
            callers.append(trace[i].getClassName().replace('.', '/')).append('.')
                    .append(trace[i].getMethodName()).append(':')
                    .append(trace[i].getLineNumber()).append(i > 1 ? ";" : "");
        }
        return callers.toString();
    }

    private static String handle(String name, int[] numbers) throws InterruptedException {
        switch (name) {
            case "spin": outer(numbers[0]); break;
            case "deep": descend(numbers[0], numbers[1]); break;
            case "thread": inNewThread(numbers[0]); break;
            case "cap": maxRoundNanos = numbers[0] * 1_000_000L; return "";
            default: throw new IllegalArgumentException(name);
        }
        return "callers=" + callersOfBurn();
    }

    public static void main(String[] args) throws Exception {
        Commands.serve(Spin::handle);
    }
}
