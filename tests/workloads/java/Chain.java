package workloads;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.function.IntConsumer;

/**
 * Makes every kind of call on its way to Leaf.spin. A method's name says how it is to be run, which
 * the test arranges with compile commands. "spin CPU_MS" gives Leaf's answer, and "spinAmidGc
 * CPU_MS" does the same while another thread collects garbage.
 */
public final class Chain {
    // Enough calls for C2.
    private static final int WARM_UP_CALLS = 20_000;
    private static final MethodHandle HANDLE = findHandle();
    private static final IntConsumer LAMBDA = cpuMillis -> inlinedThird(cpuMillis);

    private int calls;

    private static MethodHandle findHandle() {
        try {
            return MethodHandles.lookup().findStatic(Chain.class, "compiledLast",
                    MethodType.methodType(void.class, int.class));
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException(e);
        }
    }

    private static void compiledLast(int cpuMillis) {
        inlinedLast(cpuMillis);
    }

    private static void inlinedLast(int cpuMillis) {
        // The same call on three lines: only the right bytecode index gives the right one.
        Leaf.spin(0);
        Leaf.spin(cpuMillis);
        Leaf.spin(0);
    }

    private static void inlinedThird(int cpuMillis) {
        try {
            HANDLE.invokeExact(cpuMillis);
        } catch (Throwable e) {
            throw new IllegalStateException(e);
        }
    }

    private synchronized void compiledLocked(int cpuMillis) {
        calls++;
        LAMBDA.accept(cpuMillis);
        calls++;
    }

    /** Has more arguments than there are registers for, so that adapters move the stack pointer. */
    private void interpretedWide(long a, long b, long c, long d, long e, long f, int cpuMillis) {
        compiledLocked(0);
        compiledLocked(cpuMillis);
    }

    private void inlinedSecond(int cpuMillis) {
        calls++;
        interpretedWide(1, 2, 3, 4, 5, 6, cpuMillis);
    }

    private void inlinedFirst(int cpuMillis) {
        inlinedSecond(cpuMillis);
        calls++;
    }

    private void compiledFirst(int cpuMillis) {
        calls++;
        inlinedFirst(cpuMillis);
        calls++;
    }

    private String interpretedHandle(String name, int[] numbers) throws Exception {
        try (Collecting gc = name.equals("spinAmidGc") ? new Collecting(30) : null) {
            Chain.class.getDeclaredMethod("compiledFirst", int.class).invoke(this, numbers[0]);
        }
        return Leaf.answer();
    }

    public static void main(String[] args) throws Exception {
        Chain chain = new Chain();
        for (int i = 0; i < WARM_UP_CALLS; i++) {
            chain.compiledFirst(0);
        }
        Commands.serve(chain::interpretedHandle);
    }
}
