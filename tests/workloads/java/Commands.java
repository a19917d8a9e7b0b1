package workloads;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/**
 * How a test steers a workload. The workload prints "ready", then answers each line on stdin, a
 * name and some numbers, with "done" and any KEY=VALUE pairs. It ends with its input, so it can't
 * outlive the test.
 */
final class Commands {
    interface Handler {
        /** Returns the pairs of the answer, separated by spaces. */
        String run(String name, int[] numbers) throws Exception;
    }

    private static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();

    static long threadCpuNanos() {
        return THREADS.getCurrentThreadCpuTime();
    }

    static void serve(Handler handler) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
        System.out.println("ready");
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            String[] words = line.split(" ");
            int[] numbers = new int[words.length - 1];
            for (int i = 0; i < numbers.length; i++) {
                numbers[i] = Integer.parseInt(words[i + 1]);
            }
            System.out.println("done " + handler.run(words[0], numbers));
        }
    }
}
