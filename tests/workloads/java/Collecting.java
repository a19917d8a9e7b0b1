package workloads;

import java.util.concurrent.locks.LockSupport;

/** Calls System.gc from a thread of its own, again and again until it is closed. */
final class Collecting implements AutoCloseable {
    private final Thread thread;
    private volatile boolean closed;

    Collecting(int pauseMillis) {
        thread = new Thread(() -> {
            while (!closed) {
                LockSupport.parkNanos(pauseMillis * 1_000_000L);
                System.gc();
            }
        });
        thread.start();
    }

    @Override
    public void close() throws InterruptedException {
        closed = true;
        thread.join();
    }
}
