package workloads;

import java.util.concurrent.CountDownLatch;

/**
 * Virtual threads that work and yield in turn, 40 frames down. Most of those frames stay frozen in
 * the heap, where collections move them. The threads go down before "ready" and never come back up.
 * Its one command is "run MS".
 */
public final class Yielders {
    private static final int DEPTH = 40;
    private static final int THREADS_PER_TIER = 4;
    private static final CountDownLatch ARRIVED = new CountDownLatch(2 * THREADS_PER_TIER);
    private static final CountDownLatch STARTED = new CountDownLatch(1);

    private static volatile long[] kept;

    private static void descend(int depth) throws InterruptedException {
        if (depth > 1) {
            descend(depth - 1);
        } else {
            atBottom();
        }
    }

    /** The test keeps this from being inlined, so that the warm-up's descend serves the threads. */
    private static void atBottom() throws InterruptedException {
        if (!Thread.currentThread().isVirtual()) {
            return;
        }
        ARRIVED.countDown();
        STARTED.await();
        while (true) {
            Thread.yield();
            work();
        }
    }

    private static void work() {
        long[] values = new long[500];
        for (int i = 1; i < 10 * values.length; i++) {
            values[i % values.length] = values[(i - 1) % values.length] * 31 + i;
        }
        kept = values;
    }

    private static void startThreads() {
        for (int i = 0; i < THREADS_PER_TIER; i++) {
            Thread.startVirtualThread(() -> {
                try {
                    descend(DEPTH);
                } catch (InterruptedException e) {
                    throw new IllegalStateException(e);
                }
            });
        }
    }

    public static void main(String[] args) throws Exception {
        // The first threads freeze interpreted frames, and the others compiled ones.
        startThreads();
        while (ARRIVED.getCount() > THREADS_PER_TIER) {
            Thread.sleep(1);
        }
        for (int i = 0; i < 2000; i++) {
            descend(DEPTH);
        }
        startThreads();
        ARRIVED.await();
        Commands.serve((name, numbers) -> {
            try (Collecting gc = new Collecting(100)) {
                STARTED.countDown();
                Thread.sleep(numbers[0]);
            }
            return "";
        });
    }
}
