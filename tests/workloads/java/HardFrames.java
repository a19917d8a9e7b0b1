package workloads;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Method;
import java.math.BigInteger;
import java.security.MessageDigest;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedList;
import java.util.Random;
import java.util.RandomAccess;
import java.util.concurrent.CompletableFuture;
import java.util.zip.CRC32;
import javax.crypto.Cipher;
import javax.crypto.spec.IvParameterSpec;
import javax.crypto.spec.SecretKeySpec;

/**
 * Spends its time where frames are half built, or are not the compiler's usual ones. A command is
 * the name of a part and CPU_MS. Each part runs in a new thread, whose id is the answer, since a
 * broken stack may not say which part it belongs to. "tour CPU_MS" starts a thread that goes round
 * all parts for ever, and answers with its id after the first round, in which each gets CPU_MS.
 */
public final class HardFrames {
    private interface Step {
        void run() throws Throwable;
    }

    private static final int TOUR_STOP_MILLIS = 10;
    private static final RuntimeException THROWN = new IllegalStateException();
    private static final Object[] THINGS = {
        new ArrayList<>(), new LinkedList<>(), new HashMap<>(), "text", 1, 2L, new int[0],
    };

    private final Object lock = new Object();
    private final byte[] bytes = new byte[1024];
    private final HardFrames[] sometimesNull = {this, this, null, this};
    private volatile boolean partIsOver;
    private Object kept;
    private long sink;

    private long throwFrom(int depth) {
        if (depth == 0) {
            throw sink % 64 == 0 ? new IllegalStateException() : THROWN;
        }
        try {
            return throwFrom(depth - 1) + 1;
        } finally {
            kept = this;
        }
    }

    private Step exceptions() {
        return () -> {
            try {
                throwFrom(30);
            } catch (IllegalStateException e) {
                sink++;
            }
        };
    }

    private Step nullChecks() {
        return () -> {
            for (HardFrames frames : sometimesNull) {
                try {
                    sink += frames.sink;
                } catch (NullPointerException e) {
                    sink++;
                }
            }
        };
    }

    private Step deoptimization() {
        return () -> FreshLoader.instantiate("workloads.Speculator", Runnable.class).run();
    }

    static long add(long a, long b) {
        return a + b;
    }

    /** Handles from an array are no constants, so the calls go through the linkTo stubs. */
    private Step methodHandles() throws ReflectiveOperationException {
        MethodHandle add = MethodHandles.lookup().findStatic(HardFrames.class, "add",
                MethodType.methodType(long.class, long.class, long.class));
        MethodHandle addOne = MethodHandles.insertArguments(add, 0, 1L);
        MethodHandle[] handles = {
            add, MethodHandles.filterArguments(add, 0, addOne, addOne),
            MethodHandles.dropArguments(addOne, 0, long.class),
        };
        return () -> {
            for (MethodHandle handle : handles) {
                sink = (long) handle.invokeExact(sink, 3L);
                kept = handle.invoke((Object) sink, (Object) 5);
            }
        };
    }

    private Step reflection() throws ReflectiveOperationException {
        Method add = HardFrames.class.getDeclaredMethod("add", long.class, long.class);
        return () -> {
            sink = (Long) add.invoke(null, sink, 3L);
            kept = StringBuilder.class.getConstructor(int.class).newInstance(8);
        };
    }

    private static Thread start(Step step) {
        Thread thread = new Thread(() -> {
            try {
                step.run();
            } catch (Throwable e) {
                e.printStackTrace();
                System.exit(1);
            }
        });
        thread.start();
        return thread;
    }

    private void repeatInOtherThread(Step step) {
        start(() -> {
            while (!partIsOver) {
                step.run();
            }
        });
    }

    private static long fibonacci(int n) {
        return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    }

    /** Is stopped at polls in loops and at returns, by thread dumps. */
    private Step safepoints() {
        repeatInOtherThread(Thread::getAllStackTraces);
        return () -> {
            for (long i = 0; i < 100; i++) {
                sink += fibonacci((int) i % 4);
            }
        };
    }

    private Step collections() {
        repeatInOtherThread(() -> {
            System.gc();
            Thread.sleep(10);
        });
        return () -> kept = Arrays.asList(fibonacci(8), new int[20]);
    }

    private Step monitors() {
        Step contend = () -> {
            synchronized (lock) {
                sink += fibonacci(3);
                lock.notify();
            }
        };
        repeatInOtherThread(contend);
        return () -> {
            contend.run();
            // Hashing a locked object sends both the hash and the unlock into the VM.
            Object fresh = kept = new Object();
            synchronized (fresh) {
                sink += fresh.hashCode();
            }
        };
    }

    private Step digests() throws Exception {
        MessageDigest sha256 = MessageDigest.getInstance("SHA-256");
        MessageDigest sha512 = MessageDigest.getInstance("SHA-512");
        CRC32 crc = new CRC32();
        return () -> {
            sink += sha256.digest(bytes)[0] + sha512.digest(bytes)[0];
            crc.update(bytes, 0, bytes.length);
        };
    }

    private Step ciphers() throws Exception {
        SecretKeySpec key = new SecretKeySpec(new byte[16], "AES");
        Cipher[] ciphers = {
            Cipher.getInstance("AES/CBC/NoPadding"), Cipher.getInstance("AES/CBC/NoPadding"),
            Cipher.getInstance("AES/CTR/NoPadding"),
        };
        for (int i = 0; i < ciphers.length; i++) {
            ciphers[i].init(i == 0 ? Cipher.DECRYPT_MODE : Cipher.ENCRYPT_MODE, key,
                    new IvParameterSpec(new byte[16]));
        }
        byte[] output = new byte[bytes.length];
        return () -> {
            for (Cipher cipher : ciphers) {
                sink += cipher.update(bytes, 0, 256, output);
            }
        };
    }

    private Step mathematics() {
        return () -> {
            double x = 1.5 + (sink++ & 0xff);
            kept = Math.sin(x) + Math.cos(x * 1e9) + Math.tan(x) + Math.exp(1 / x) + Math.log(x)
                    + Math.log10(x) + Math.pow(x, 1.3) + x % 1.7;
        };
    }

    private Step bigIntegers() {
        BigInteger modulus = new BigInteger(1024, new Random(1)).setBit(0);
        BigInteger base = new BigInteger(1000, new Random(2));
        return () -> kept = base.multiply(modulus).pow(2).shiftLeft(3)
                .add(base.modPow(BigInteger.valueOf(17), modulus));
    }

    /** Asking for two interfaces in turn defeats a class's cache of the last one. */
    private Step typeChecks() {
        Object[] comparables = new Comparable<?>[1];
        return () -> {
            for (Object thing : THINGS) {
                sink += (thing instanceof Collection ? 1 : 0) + (thing instanceof Cloneable ? 2 : 0)
                        + (thing instanceof RandomAccess ? 4 : 0);
                if (thing instanceof Comparable) {
                    comparables[0] = thing;
                }
            }
            System.arraycopy(THINGS, 3, comparables, 0, 1);
        };
    }

    private Step allocation() {
        return () -> {
            kept = new long[(int) (sink++ % 200)];
            kept = new int[3][4][2];
            kept = THINGS.clone();
            kept = new byte[sink % 512 == 0 ? 600_000 : 40];
        };
    }

    /** Looks at the clock about once a millisecond, whatever a step takes. */
    private void hammer(Step step, int cpuMillis) throws Throwable {
        long now = Commands.threadCpuNanos();
        long end = now + cpuMillis * 1_000_000L;
        for (int batch = 1; now < end; ) {
            for (int i = 0; i < batch; i++) {
                step.run();
            }
            long start = now;
            now = Commands.threadCpuNanos();
            batch = now - start < 1_000_000 ? 2 * batch : batch;
        }
    }

    private static void runEachPart(int cpuMillis) throws Throwable {
        for (Method part : HardFrames.class.getDeclaredMethods()) {
            if (part.getReturnType() == Step.class) {
                HardFrames frames = new HardFrames();
                frames.hammer((Step) part.invoke(frames), cpuMillis);
                frames.partIsOver = true;
            }
        }
    }

    private static String tour(int cpuMillis) throws Exception {
        CompletableFuture<Integer> tid = new CompletableFuture<>();
        start(() -> {
            runEachPart(cpuMillis);
            tid.complete(Leaf.threadId());
            while (true) {
                runEachPart(TOUR_STOP_MILLIS);
            }
        });
        return "tid=" + tid.get();
    }

    private static String runPart(String name, int[] numbers) throws Exception {
        if (name.equals("tour")) {
            return tour(numbers[0]);
        }
        HardFrames frames = new HardFrames();
        Step step = (Step) HardFrames.class.getDeclaredMethod(name).invoke(frames);
        int[] tid = {0};
        start(() -> {
            tid[0] = Leaf.threadId();
            frames.hammer(step, numbers[0]);
        }).join();
        frames.partIsOver = true;
        return "tid=" + tid[0];
    }

    public static void main(String[] args) throws Exception {
        Leaf.threadId(); // loads its library, which is not the first part's work
        Commands.serve(HardFrames::runPart);
        System.exit(0);
    }
}
