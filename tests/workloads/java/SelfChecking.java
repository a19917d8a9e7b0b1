package workloads;

import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import sun.misc.Unsafe;

/**
 * Passes through all that mixstack probes, from several threads: the Java heap and its safepoints,
 * both kinds of lock, and malloc. It checks every result, and exits with 1 at the first wrong one.
 *
 * <p>"pulse" waits until each thread has finished another round. It answers with the rounds so far,
 * and the longest time that any thread has taken from one to the next.
 */
public final class SelfChecking extends Thread {
    private static final int THREADS = 3;
    private static final int WORDS = 512;
    private static final int ARRAYS = 64;
    private static final int BLOCKS = 8;
    private static final long REST_NANOS = 500_000;
    private static final Unsafe UNSAFE = UnsafeLeak.UNSAFE;

    private static final Account BY_MONITOR = new Account();
    private static final Account BY_LOCK = new Account();
    private static final ReentrantLock LOCK = new ReentrantLock();
    private static final AtomicLong LONGEST_GAP_NANOS = new AtomicLong();

    private final long[][] arrays = new long[ARRAYS][];
    private volatile long rounds;

    private static final class Account {
        private volatile long debit;
        private volatile long credit;

        /** Sleeps half way, so that others have to wait even on one CPU. */
        void transfer() {
            long expected = ++debit;
            LockSupport.parkNanos(1);
            require(++credit == expected, "two threads held one lock");
        }
    }

    private static void require(boolean holds, String fault) {
        if (!holds) {
            throw new AssertionError(fault);
        }
    }

    /** Each array is checked a round later, so that a collection may have moved it. */
    private void useHeap() {
        for (int i = 0; i < ARRAYS; i++) {
            long[] fresh = new long[WORDS];
            for (int word = 0; word < WORDS; word++) {
                require(fresh[word] == 0, "a new array was not empty");
                require(rounds == 0 || arrays[i][word] == rounds - 1 + word, "an array changed");
                fresh[word] = rounds + word;
            }
            arrays[i] = fresh;
        }
    }

    private void useMalloc() {
        long[] blocks = new long[BLOCKS];
        for (int i = 0; i < BLOCKS; i++) {
            blocks[i] = UNSAFE.allocateMemory(Long.BYTES << i);
            UNSAFE.putLong(blocks[i], rounds + i);
        }
        for (int i = 0; i < BLOCKS; i++) {
            long grown = UNSAFE.reallocateMemory(blocks[i], 1024 << i);
            require(UNSAFE.getLong(grown) == rounds + i, "a block changed");
            UNSAFE.freeMemory(grown);
        }
    }

    private static void useLocks() {
        synchronized (BY_MONITOR) {
            BY_MONITOR.transfer();
        }
        LOCK.lock();
        try {
            BY_LOCK.transfer();
        } finally {
            LOCK.unlock();
        }
    }

    @Override
    public void run() {
        for (long last = System.nanoTime(); ; rounds++) {
            useHeap();
            useMalloc();
            useLocks();
            LockSupport.parkNanos(REST_NANOS);
            long now = System.nanoTime();
            LONGEST_GAP_NANOS.accumulateAndGet(now - last, Math::max);
            last = now;
        }
    }

    private static String pulse(SelfChecking[] threads) throws InterruptedException {
        long total = 0;
        for (SelfChecking thread : threads) {
            for (long seen = thread.rounds; thread.rounds == seen; ) {
                sleep(1);
            }
            total += thread.rounds;
        }
        return "rounds=" + total + " longestGapNanos=" + LONGEST_GAP_NANOS;
    }

    public static void main(String[] args) throws Exception {
        setDefaultUncaughtExceptionHandler((thread, fault) -> {
            fault.printStackTrace();
            System.exit(1);
        });
        SelfChecking[] threads = new SelfChecking[THREADS];
        for (int i = 0; i < THREADS; i++) {
            threads[i] = new SelfChecking();
            threads[i].start();
        }
        Commands.serve((name, numbers) -> pulse(threads));
        System.exit(0);
    }
}
