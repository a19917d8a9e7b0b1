package workloads;

import java.util.ArrayList;
import java.util.List;

/**
 * Serves stories that take a step every 25 ms, by the clock, so that a leak is steady however busy
 * the machine. They go on until "halt", since a leak that has stopped reads as level.
 *
 * <p>"start" begins. "await N" returns after N ticks. It and "halt" answer with the ticks so far.
 */
final class Ticker extends Thread {
    interface Step {
        void take(int tick) throws Exception;
    }

    private static final long TICK_MILLIS = 25;

    private final List<Step> steps = new ArrayList<>();
    private volatile int ticks;
    private volatile boolean halted;

    Ticker add(Step step) {
        steps.add(step);
        return this;
    }

    @Override
    public void run() {
        long begin = System.nanoTime();
        try {
            for (; !halted; ticks++) {
                for (Step step : steps) {
                    step.take(ticks);
                }
                long elapsedMillis = (System.nanoTime() - begin) / 1_000_000;
                sleep(Math.max(0, (ticks + 1) * TICK_MILLIS - elapsedMillis));
            }
        } catch (Throwable e) {
            e.printStackTrace();
            System.exit(1);
        }
    }

    private String handle(String name, int[] numbers, Commands.Handler others) throws Exception {
        switch (name) {
            case "start":
                start();
                break;
            case "await":
                while (ticks < numbers[0]) {
                    sleep(TICK_MILLIS);
                }
                break;
            case "halt":
                halted = true;
                join();
                break;
            default:
                return others.run(name, numbers);
        }
        return "ticks=" + ticks;
    }

    void serve(Commands.Handler others) throws Exception {
        Commands.serve((name, numbers) -> handle(name, numbers, others));
        System.exit(0);
    }

    void serve() throws Exception {
        serve((name, numbers) -> {
            throw new IllegalArgumentException(name);
        });
    }
}
