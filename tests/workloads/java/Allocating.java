package workloads;

import java.lang.management.ManagementFactory;
import java.util.Random;

/**
 * "allocate MIB" makes objects of four kinds in a random order, and answers with the bytes of each
 * by the JVM's own counter. "stall COUNT" has safepoints wait for a loop that has no polls.
 */
public final class Allocating {
    private static final com.sun.management.ThreadMXBean THREADS =
            (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
    private static final String[] KINDS = {"longs", "entries", "tables", "blobs"};

    static final class Entry {
        long first;
        long second;
    }

    private static volatile Object kept;
    private static volatile long sink;
    private static volatile boolean isStalling;

    private static void longs(Random random) {
        for (int i = 0; i < 64; i++) {
            kept = new long[1 + random.nextInt(200)];
        }
    }

    private static void entries(Random random) {
        for (int i = random.nextInt(2000); i > 0; i--) {
            kept = new Entry();
        }
    }

    private static void tables(Random random) {
        for (int i = 0; i < 32; i++) {
            kept = new Entry[1 + random.nextInt(200)][];
        }
    }

    /** Mostly too large for what is left of a TLAB. */
    private static void blobs(Random random, int unit) {
        if (random.nextInt(8) == 0) {
            kept = new byte[unit + random.nextInt(3 * unit + 1)];
        }
    }

    private static long allocated() {
        return THREADS.getThreadAllocatedBytes(Thread.currentThread().getId());
    }

    private static String allocate(int mebibytes) {
        Random random = new Random(7);
        long[] bytes = new long[KINDS.length];
        long first = allocated();
        for (long before = first, after; before - first < (long) mebibytes << 20; before = after) {
            int kind = random.nextInt(KINDS.length);
            switch (kind) {
                case 0: longs(random); break;
                case 1: entries(random); break;
                case 2: tables(random); break;
                default: blobs(random, 100_000); break;
            }
            after = allocated();
            bytes[kind] += after - before;
        }
        StringBuilder answer = new StringBuilder();
        for (int i = 0; i < KINDS.length; i++) {
            answer.append(KINDS[i]).append('=').append(bytes[i]).append(' ');
        }
        return answer.toString();
    }

    /** Each thread ends before it has used up its first TLAB. */
    private static String hire(int count) throws InterruptedException {
        for (int i = 0; i < count; i++) {
            Thread thread = new Thread(() -> kept = new Random());
            thread.start();
            thread.join();
        }
        return "";
    }

    /** Each collection takes away a TLAB that is hardly used. */
    private static String dribble(int count) {
        long before = allocated();
        for (int i = 0; i < count; i++) {
            for (int j = 0; j < 100; j++) {
                kept = new byte[1000];
            }
            System.gc();
        }
        return "bytes=" + (allocated() - before);
    }

    /** C2 leaves the polls out of a loop that counts an int. */
    private static long withoutPolls(int turns) {
        long value = sink;
        for (int i = 0; i < turns; i++) {
            value = (value ^ (value >>> 29)) * 31 + i;
        }
        return value;
    }

    private static void withPolls() {
        while (isStalling) {
            sink++;
        }
    }

    private static String stall(int count) throws InterruptedException {
        isStalling = true;
        Thread innocent = new Thread(Allocating::withPolls);
        Thread culprit = new Thread(() -> {
            while (isStalling) {
                kept = withoutPolls(50_000_000);
            }
        });
        innocent.start();
        culprit.start();
        for (int i = 0; i < count; i++) {
            Thread.sleep(5);
            Thread.getAllStackTraces();
        }
        isStalling = false;
        innocent.join();
        culprit.join();
        return "";
    }

    private static String handle(String name, int[] numbers) throws InterruptedException {
        switch (name) {
            case "allocate": return allocate(numbers[0]);
            case "hire": return hire(numbers[0]);
            case "dribble": return dribble(numbers[0]);
            case "stall": return stall(numbers[0]);
            default: throw new IllegalArgumentException(name);
        }
    }

    public static void main(String[] args) throws Exception {
        allocate(200);
        // It is called too seldom to reach C2 otherwise, and JDK 8's C1 allocates unseen.
        Random random = new Random(1);
        for (int i = 0; i < 20_000; i++) {
            blobs(random, 0);
        }
        for (int i = 0; i < 20_000; i++) {
            sink = withoutPolls(100);
        }
        Commands.serve(Allocating::handle);
    }
}
