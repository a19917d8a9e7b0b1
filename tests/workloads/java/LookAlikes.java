package workloads;

import java.lang.management.ManagementFactory;
import java.lang.reflect.Field;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.LongUnaryOperator;
import sun.misc.Unsafe;

/**
 * Loads, heats and unloads two classes of the same shape in turn, so that each lands on the other's
 * addresses. Each has a thread to itself, which tells a sample's true class without any name.
 *
 * <p>"turns COUNT BLOCK_BYTES" takes turns of 100 ms, in which the classes leak blocks of that size
 * unless it is 0. It answers with each class's thread and leaked bytes, and the classes unloaded.
 */
public final class LookAlikes {
    private static final int TURN_MS = 100;
    private static final int CALLS_PER_BLOCK = 200;
    private static final String[] TWINS = {"Castor", "Pollux"};

    private static Unsafe unsafe;
    private static volatile boolean turnIsOver;
    private static int blockBytes;
    private static long calls;
    private static long leakedBytes;

    public static final class Castor implements LongUnaryOperator {
        @Override
        public long applyAsLong(long seed) {
            return stirCastor(seed);
        }

        private static long stirCastor(long value) {
            for (int i = 0; i < 1000; i++) {
                value = (value ^ (value >>> 29)) * 31 + i;
            }
            return value + leakNowAndThen();
        }
    }

    public static final class Pollux implements LongUnaryOperator {
        @Override
        public long applyAsLong(long seed) {
            return stirPollux(seed);
        }

        private static long stirPollux(long value) {
            for (int i = 0; i < 1000; i++) {
                value = (value ^ (value >>> 29)) * 31 + i;
            }
            return value + leakNowAndThen();
        }
    }

    public static long leakNowAndThen() {
        if (blockBytes == 0 || ++calls % CALLS_PER_BLOCK != 0) {
            return 0;
        }
        leakedBytes += blockBytes;
        return unsafe.allocateMemory(blockBytes);
    }

    /** The test keeps this from being compiled, so that all of a twin's code goes with it. */
    private static long heat(LongUnaryOperator twin) {
        long value = 1;
        while (!turnIsOver) {
            value = twin.applyAsLong(value);
        }
        return value;
    }

    private static void takeTurn(String name, ExecutorService thread) throws Exception {
        LongUnaryOperator[] twin = {
            FreshLoader.instantiate("workloads.LookAlikes$" + name, LongUnaryOperator.class),
        };
        turnIsOver = false;
        Future<Long> heating = thread.submit(() -> heat(twin[0]));
        Thread.sleep(TURN_MS);
        turnIsOver = true;
        heating.get();
        twin[0] = null;
    }

    private static String takeTurns(ExecutorService[] threads, int count) throws Exception {
        long[] leaked = new long[TWINS.length];
        for (int turn = 0; turn < count; turn++) {
            int twin = turn % TWINS.length;
            leakedBytes = 0;
            takeTurn(TWINS[twin], threads[twin]);
            leaked[twin] += leakedBytes;
            System.gc();
        }
        StringBuilder answer = new StringBuilder("unloaded=");
        answer.append(ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount());
        for (int twin = 0; twin < TWINS.length; twin++) {
            answer.append(" tid").append(TWINS[twin]).append('=')
                    .append(threads[twin].submit(Leaf::threadId).get())
                    .append(" leaked").append(TWINS[twin]).append('=').append(leaked[twin]);
        }
        return answer.toString();
    }

    public static void main(String[] args) throws Exception {
        Field field = Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        unsafe = (Unsafe) field.get(null);
        // The first call links the method, and newer JDKs print a warning from it.
        unsafe.freeMemory(unsafe.allocateMemory(8));
        ExecutorService[] threads = {
            Executors.newSingleThreadExecutor(), Executors.newSingleThreadExecutor(),
        };
        for (ExecutorService thread : threads) {
            thread.submit(Leaf::threadId).get();
        }
        Commands.serve((name, numbers) -> {
            blockBytes = numbers[1];
            return takeTurns(threads, numbers[0]);
        });
        System.exit(0);
    }
}
