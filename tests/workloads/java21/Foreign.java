package workloads;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;

/**
 * Calls between Java and C through the foreign function API. Each command takes CPU_MS: "down"
 * burns it in C, "up" in Leaf.spin under an upcall, and "cross" in going down and up. They answer
 * with the thread's id, and "up" with Leaf's trace too.
 */
public final class Foreign {
    private static final Linker LINKER = Linker.nativeLinker();
    private static final MethodHandle BURN =
            downcall("leaf_burn", FunctionDescriptor.of(JAVA_LONG, JAVA_INT));
    private static final MethodHandle CALL_BACK =
            downcall("leaf_call_back", FunctionDescriptor.of(JAVA_LONG, ADDRESS, JAVA_LONG));
    private static final MemorySegment SPIN = upcall("spin");
    private static final MemorySegment INCREMENT = upcall("increment");

    private static MethodHandle downcall(String name, FunctionDescriptor descriptor) {
        System.loadLibrary("leaf");
        return LINKER.downcallHandle(SymbolLookup.loaderLookup().find(name).get(), descriptor);
    }

    private static MemorySegment upcall(String name) {
        FunctionDescriptor descriptor = FunctionDescriptor.of(JAVA_LONG, JAVA_LONG);
        try {
            MethodHandle target = MethodHandles.lookup()
                    .findStatic(Foreign.class, name, descriptor.toMethodType());
            return LINKER.upcallStub(target, descriptor, Arena.global());
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException(e);
        }
    }

    private static long spin(long cpuMillis) {
        Leaf.spin((int) cpuMillis);
        return 0;
    }

    private static long increment(long value) {
        return value + 1;
    }

    private static long down(int cpuMillis) throws Throwable {
        return (long) BURN.invokeExact(cpuMillis);
    }

    private static long callBack(MemorySegment target, long argument) throws Throwable {
        return (long) CALL_BACK.invokeExact(target, argument);
    }

    private static void cross(int cpuMillis) throws Throwable {
        long endCpu = Commands.threadCpuNanos() + cpuMillis * 1_000_000L;
        while (Commands.threadCpuNanos() < endCpu) {
            for (int i = 0; i < 1000; i++) {
                callBack(INCREMENT, i);
            }
        }
    }

    private static String handle(String name, int[] numbers) {
        try {
            switch (name) {
                case "down" -> down(numbers[0]);
                case "up" -> callBack(SPIN, numbers[0]);
                case "cross" -> cross(numbers[0]);
                default -> throw new IllegalArgumentException(name);
            }
        } catch (Throwable e) {
            throw new IllegalStateException(e);
        }
        return name.equals("up") ? Leaf.answer() : "tid=" + Leaf.threadId();
    }

    public static void main(String[] args) throws Throwable {
        for (int i = 0; i < 20_000; i++) {
            down(0);
            callBack(SPIN, 0);
        }
        Commands.serve(Foreign::handle);
    }
}
