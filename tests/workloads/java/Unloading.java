package workloads;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.lang.management.ManagementFactory;
import java.util.Random;
import java.util.function.LongUnaryOperator;

/**
 * A Ticker that never stops loading, compiling and unloading classes, each with a name that no
 * other has had, as generated proxies and scripts do. Beside them it runs methods and stubs that
 * stay. It takes about a quarter of a core, and with -Dleak=true it loses 160 KiB a second.
 *
 * <p>"count" answers with the number of the newest guest, and the classes unloaded.
 */
public final class Unloading {
    private static final String TEMPLATE = "Guest0000000";
    private static final String PREFIX = "workloads.Unloading$";
    private static final int TICKS_PER_GUEST = 4;
    private static final int TICKS_PER_COLLECTION = 40;
    private static final int MEAN_SLICE_NANOS = 1_300_000;
    private static final int LEAKED_BYTES = 4096;
    private static final LongUnaryOperator[] OPERATORS = {
        x -> x + 5, x -> x * 7, x -> ~x, x -> x >>> 1,
    };

    private final Random random = new Random(1);
    private final byte[] source = new byte[16 << 10];
    private final byte[] target = new byte[32 << 10];
    private LongUnaryOperator guest;
    private volatile int guests;
    private long sink;

    public static final class Guest0000000 implements LongUnaryOperator {
        @Override
        public long applyAsLong(long value) {
            for (int i = 0; i < 500; i++) {
                value += (value >>> 7) ^ i;
            }
            return value;
        }
    }

    private static final class Renamer extends ClassLoader {
        /** The new name is as long as the old, so the class file stays valid. */
        Class<?> define(String name) throws Exception {
            String template = new String(FreshLoader.classFile(PREFIX + TEMPLATE), ISO_8859_1);
            byte[] bytes = template.replace(TEMPLATE, name).getBytes(ISO_8859_1);
            return defineClass(PREFIX + name, bytes, 0, bytes.length);
        }
    }

    private void replaceGuest(int tick) throws Exception {
        if (tick % TICKS_PER_GUEST == 0) {
            guest = (LongUnaryOperator) new Renamer().define(String.format("Guest%07d", ++guests))
                    .getConstructor().newInstance();
        }
        if (tick % TICKS_PER_COLLECTION == 0) {
            System.gc();
        }
    }

    private void visitGuest() {
        sink = guest.applyAsLong(sink);
    }

    private void dispatch() {
        for (int i = 0; i < 1000; i++) {
            sink = OPERATORS[i % OPERATORS.length].applyAsLong(sink);
        }
    }

    private void copy() {
        for (int i = 0; i < 16; i++) {
            System.arraycopy(source, i, target, 3 * i, source.length - i);
        }
    }

    /** Slices vary in length, so that no sampling period can lock onto them. */
    private void repeat(Runnable work) {
        long end = System.nanoTime() + random.nextInt(2 * MEAN_SLICE_NANOS);
        while (System.nanoTime() < end) {
            work.run();
        }
    }

    private static void leak(int tick) {
        long block = UnsafeLeak.UNSAFE.allocateMemory(LEAKED_BYTES);
        UnsafeLeak.UNSAFE.setMemory(block, LEAKED_BYTES, (byte) 1);
    }

    public static void main(String[] args) throws Exception {
        Unloading host = new Unloading();
        Ticker ticker = new Ticker().add(host::replaceGuest);
        for (Runnable work : new Runnable[] {host::visitGuest, host::dispatch, host::copy}) {
            ticker.add(tick -> host.repeat(work));
        }
        if (Boolean.getBoolean("leak")) {
            ticker.add(Unloading::leak);
        }
        ticker.serve((name, numbers) -> "guest=" + host.guests + " unloaded="
                + ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount());
    }
}
