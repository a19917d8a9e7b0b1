package workloads;

import java.io.FileInputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.StandardCopyOption;
import java.util.Random;
import java.util.function.LongUnaryOperator;
import java.util.zip.Deflater;

/**
 * Moves between the kinds of code that a stack walker has to cross.
 *
 * <p>Properties: library (path of the JNI library), depth (of the recursion), and unpack (load a
 * temporary copy of the library and delete it, as Netty and RocksDB do).
 *
 * <p>"run CPU_MS" answers with the thread's CPU nanoseconds under each of the part methods.
 */
public final class Mixed {
    private static final String[] PARTS = {
        "partJni", "partUpcall", "partZlib", "partSyscalls", "partInterfaces", "partCopies",
        "partRecursion",
    };
    // Unequal, so that samples given to the wrong part show in the shares.
    private static final int[] MEAN_SLICE_MICROS = {9000, 7000, 8000, 4000, 6000, 3000, 5000};
    private static final int WARM_UP_MS = 700;
    private static final int DEPTH = Integer.getInteger("depth", 300);

    private static final LongUnaryOperator[] OPERATORS = {
        x -> x + 1, x -> x * 3, x -> x ^ 0x55, x -> x - 7,
    };

    private final Random random = new Random(1);
    private final byte[] source = new byte[32 * 1024];
    private final byte[] target = new byte[64 * 1024];
    private final Deflater deflater = new Deflater();
    private final FileInputStream zeros = new FileInputStream("/dev/zero");
    private long sink;

    private Mixed() throws IOException {
        for (int i = 0; i < source.length; i++) {
            source[i] = (byte) ('a' + random.nextInt(16));
        }
    }

    private static native long hash(long seed);

    private static native long callBack(long seed);

    private static long compute(long value, int rounds) {
        for (int i = 0; i < rounds; i++) {
            value = (value ^ (value >>> 29)) * 31 + i;
        }
        return value;
    }

    /** Called from C. */
    private static long upcallTarget(long seed) {
        return compute(seed, 1000);
    }

    private static long descend(int depth, long seed) {
        return depth > 1 ? descend(depth - 1, seed) + depth : compute(seed, 20 * DEPTH);
    }

    private void partJni() {
        sink = hash(sink);
    }

    private void partUpcall() {
        sink = callBack(sink);
    }

    private void partZlib() {
        deflater.reset();
        deflater.setInput(source, 0, 8192);
        deflater.finish();
        sink += deflater.deflate(target);
    }

    private void partSyscalls() throws IOException {
        for (int i = 0; i < 20; i++) {
            sink += zeros.read(target, 0, 8192);
        }
    }

    private void partInterfaces() {
        for (int i = 0; i < 2000; i++) {
            sink = OPERATORS[i % OPERATORS.length].applyAsLong(sink);
        }
    }

    private void partCopies() {
        for (int i = 0; i < 20; i++) {
            System.arraycopy(source, i, target, 2 * i, source.length - i);
        }
    }

    private void partRecursion() {
        sink = descend(DEPTH, sink);
    }

    private void step(int part) throws IOException {
        switch (part) {
            case 0: partJni(); break;
            case 1: partUpcall(); break;
            case 2: partZlib(); break;
            case 3: partSyscalls(); break;
            case 4: partInterfaces(); break;
            case 5: partCopies(); break;
            default: partRecursion(); break;
        }
    }

    /** Slices vary in length, so that no sampling period can lock onto them. */
    private long runSlice(int part) throws IOException {
        long nanos = (long) (MEAN_SLICE_MICROS[part] * 1000L * (0.5 + random.nextDouble()));
        long startCpu = Commands.threadCpuNanos();
        long end = System.nanoTime() + nanos;
        do {
            for (int i = 0; i < 4; i++) {
                step(part);
            }
        } while (System.nanoTime() < end);
        return Commands.threadCpuNanos() - startCpu;
    }

    private String run(int cpuMillis) throws IOException {
        long[] spent = new long[PARTS.length];
        long endCpu = Commands.threadCpuNanos() + cpuMillis * 1_000_000L;
        while (Commands.threadCpuNanos() < endCpu) {
            for (int part = 0; part < PARTS.length; part++) {
                spent[part] += runSlice(part);
            }
        }
        StringBuilder answer = new StringBuilder();
        for (int part = 0; part < PARTS.length; part++) {
            answer.append(PARTS[part]).append('=').append(spent[part]).append(' ');
        }
        return answer.toString();
    }

    private static void loadLibrary() throws IOException {
        Path library = Paths.get(System.getProperty("library")).toAbsolutePath();
        if (!Boolean.getBoolean("unpack")) {
            System.load(library.toString());
            return;
        }
        Path copy = Files.createTempFile("libmixed", ".so");
        Files.copy(library, copy, StandardCopyOption.REPLACE_EXISTING);
        System.load(copy.toString());
        Files.delete(copy);
    }

    public static void main(String[] args) throws Exception {
        loadLibrary();
        Mixed mixed = new Mixed();
        mixed.run(WARM_UP_MS);
        Commands.serve((name, numbers) -> mixed.run(numbers[0]));
    }
}
