package workloads;

import java.util.concurrent.CountDownLatch;

/**
 * Waits for a monitor as soon as it starts, then allocates 10 MiB, and says how long it waited. It
 * ends when it has read a line or its input is over.
 */
public final class Hasty extends Thread {
    private static final CountDownLatch HELD = new CountDownLatch(1);
    static volatile Object sink;

    @Override
    public void run() {
        synchronized (Hasty.class) {
            HELD.countDown();
            try {
                Thread.sleep(200);
            } catch (InterruptedException e) {
                throw new AssertionError(e);
            }
        }
    }

    public static void main(String[] arguments) throws Exception {
        new Hasty().start();
        HELD.await();
        long begin = System.nanoTime(), waited;
        synchronized (Hasty.class) {
            waited = System.nanoTime() - begin;
        }
        for (int i = 0; i < 10 << 10; i++) {
            sink = new byte[1008];
        }
        System.out.println("waited_ns=" + waited);
        System.in.read();
    }
}
