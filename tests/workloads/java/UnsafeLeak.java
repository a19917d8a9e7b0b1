package workloads;

import java.lang.reflect.Field;
import sun.misc.Unsafe;

/**
 * Leaks through Unsafe.reallocateMemory from methods that run once, and so stay interpreted.
 * Commands are named for those methods, and take a number of blocks and their size.
 *
 * <p>With -Xbatch the warm-up waits for the compiler, so that by "ready" compiledGrow is C2 code
 * with inlinedGrow inside it, however slow the machine.
 */
public final class UnsafeLeak {
    // Enough calls for C2, and too few turns of the loop for it to be compiled around them.
    private static final int WARM_UP_CALLS = 20_000;
    static final Unsafe UNSAFE = findUnsafe();

    private static Unsafe findUnsafe() {
        try {
            Field field = Unsafe.class.getDeclaredField("theUnsafe");
            field.setAccessible(true);
            return (Unsafe) field.get(null);
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException(e);
        }
    }

    private static long inlinedGrow(long address, long size) {
        return UNSAFE.reallocateMemory(address, size);
    }

    private static long compiledGrow(long size) {
        long address = inlinedGrow(UNSAFE.allocateMemory(8), size);
        UNSAFE.putLong(address, size);
        return address;
    }

    private static void leakThroughCompiled(int count, int size) {
        for (int i = 0; i < count; i++) {
            compiledGrow(size);
        }
    }

    private static void leakDirectly(int count, int size) {
        for (int i = 0; i < count; i++) {
            UNSAFE.reallocateMemory(UNSAFE.allocateMemory(8), size);
        }
    }

    private static void growAndFree(int count, int size) {
        for (int i = 0; i < count; i++) {
            UNSAFE.freeMemory(compiledGrow(size));
        }
    }

    private static String handle(String name, int[] numbers) {
        switch (name) {
            case "leakThroughCompiled": leakThroughCompiled(numbers[0], numbers[1]); break;
            case "leakDirectly": leakDirectly(numbers[0], numbers[1]); break;
            case "growAndFree": growAndFree(numbers[0], numbers[1]); break;
            default: throw new IllegalArgumentException(name);
        }
        return "";
    }

    public static void main(String[] args) throws Exception {
        growAndFree(WARM_UP_CALLS, 64);
        Commands.serve(UnsafeLeak::handle);
    }
}
