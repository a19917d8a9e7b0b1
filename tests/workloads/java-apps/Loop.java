package workloads;

import java.lang.reflect.Method;

/**
 * A fixed loop under recursion, or under the distinct methods of Ladder, which is generated. Its
 * arguments are the depths to warm up. "run MS DEPTH IS_RECURSIVE THREADS" answers with the
 * descents done in a second. "spread MS RUNGS" spreads the time over that many of the methods.
 */
public final class Loop {
    private static final int WARM_UP_CALLS = 20_000;
    // About a millisecond, so that nearly every sample has the full depth.
    private static final int TURNS = 500_000;
    private static final int SPREAD_DEPTH = 50;
    private static volatile long sink;

    /** Each step waits for the last, so other work on the same core changes its speed little. */
    static long turn(int turns) {
        long value = turns;
        for (int i = 0; i < turns; i++) {
            value = (value ^ (value >>> 29)) * 0x9e3779b97f4a7c15L;
        }
        return value;
    }

    private static long recurse(int depth, int turns) {
        return depth > 1 ? recurse(depth - 1, turns) + 1 : turn(turns);
    }

    private static void descend(int depth, boolean isRecursive, int turns) {
        sink = isRecursive ? recurse(depth, turns) : Ladder.rung0(depth, turns);
    }

    private static double speed(int millis, int depth, boolean isRecursive) {
        long begin = System.nanoTime(), now = begin, descents = 0;
        for (; now - begin < millis * 1_000_000L; now = System.nanoTime(), descents++) {
            descend(depth, isRecursive, TURNS);
        }
        return descents * 1e9 / (now - begin);
    }

    private static void spread(int millis, int rungs) throws ReflectiveOperationException {
        Method[] starts = new Method[rungs / SPREAD_DEPTH];
        for (int i = 0; i < starts.length; i++) {
            starts[i] = Ladder.class.getDeclaredMethod("rung" + i * SPREAD_DEPTH, int.class,
                    int.class);
        }
        long end = System.nanoTime() + millis * 1_000_000L;
        for (int i = 0; System.nanoTime() < end; i++) {
            starts[i % starts.length].invoke(null, SPREAD_DEPTH, TURNS / 10);
        }
    }

    private static String handle(String name, int[] numbers) throws Exception {
        if (name.equals("spread")) {
            spread(numbers[0], numbers[1]);
            return "";
        }
        Thread[] others = new Thread[numbers[3] - 1];
        for (int i = 0; i < others.length; i++) {
            others[i] = new Thread(() -> speed(numbers[0], numbers[1], numbers[2] != 0));
            others[i].start();
        }
        double speed = speed(numbers[0], numbers[1], numbers[2] != 0);
        for (Thread other : others) {
            other.join();
        }
        return "speed=" + speed;
    }

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < WARM_UP_CALLS; i++) {
            for (String depth : args) {
                descend(Integer.parseInt(depth), true, 100);
                descend(Integer.parseInt(depth), false, 100);
            }
        }
        Commands.serve(Loop::handle);
    }
}
