package workloads;

import java.lang.management.BufferPoolMXBean;
import java.lang.management.ManagementFactory;
import java.lang.reflect.Field;
import java.lang.reflect.Proxy;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;
import sun.misc.Unsafe;

/** Fills known amounts of each kind of memory. Most commands take a count and a size in bytes. */
public final class Occupant {
    private static final List<Object> KEPT = new ArrayList<>();
    private static volatile Object garbage;

    private static Unsafe findUnsafe() throws ReflectiveOperationException {
        Field field = Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        return (Unsafe) field.get(null);
    }

    private static void malloc(int count, int size) throws ReflectiveOperationException {
        Unsafe unsafe = findUnsafe();
        for (int i = 0; i < count; i++) {
            unsafe.setMemory(unsafe.allocateMemory(size), size, (byte) 1);
        }
    }

    private static int descend() {
        return descend() + 1;
    }

    /** Each thread overflows its stack once, so all of it but the guard pages is resident. */
    private static void threads(int count, int size) throws InterruptedException {
        CountDownLatch filled = new CountDownLatch(count);
        for (int i = 0; i < count; i++) {
            Thread thread = new Thread(null, () -> {
                try {
                    descend();
                } catch (StackOverflowError expected) {
                    filled.countDown();
                }
                while (true) {
                    LockSupport.park();
                }
            }, "filler", size);
            thread.setDaemon(true);
            thread.start();
        }
        filled.await();
    }

    private static void classes(int count) {
        for (int i = 0; i < count; i++) {
            KEPT.add(Proxy.newProxyInstance(new URLClassLoader(new URL[0]),
                    new Class<?>[] {List.class}, (proxy, method, arguments) -> null));
        }
    }

    /** Leaves the heap's pages sparse, so that a collector finds it worth moving what is live. */
    private static void collect() {
        for (int i = 0; i < 100_000; i++) {
            garbage = new byte[64];
        }
        System.gc();
    }

    /** The JVM's own count. */
    private static String directBuffers() {
        for (BufferPoolMXBean pool : ManagementFactory.getPlatformMXBeans(BufferPoolMXBean.class)) {
            if (pool.getName().equals("direct")) {
                return "count=" + pool.getCount() + " bytes=" + pool.getMemoryUsed();
            }
        }
        throw new IllegalStateException("no pool of direct buffers");
    }

    private static String handle(String name, int[] numbers) throws Exception {
        switch (name) {
            case "direct":
                for (int i = 0; i < numbers[0]; i++) {
                    KEPT.add(ByteBuffer.allocateDirect(numbers[1]));
                }
                break;
            case "pool": return directBuffers();
            case "malloc": malloc(numbers[0], numbers[1]); break;
            case "threads": threads(numbers[0], numbers[1]); break;
            case "classes": classes(numbers[0]); break;
            case "collect": collect(); break;
            default: throw new IllegalArgumentException(name);
        }
        return "";
    }

    public static void main(String[] args) throws Exception {
        Commands.serve(Occupant::handle);
    }
}
