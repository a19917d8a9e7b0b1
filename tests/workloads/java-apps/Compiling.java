package workloads;

import java.io.OutputStream;
import java.util.Arrays;
import java.util.stream.Stream;
import javax.tools.JavaCompiler;
import javax.tools.ToolProvider;

/**
 * Runs javac again and again. Its arguments are a folder for the classes, and the sources.
 * "run MS" answers with the builds done in a second.
 */
public final class Compiling {
    public static void main(String[] args) throws Exception {
        JavaCompiler javac = ToolProvider.getSystemJavaCompiler();
        OutputStream messages = System.err;
        String[] flags = Stream.concat(Stream.of("-proc:none", "-d"), Arrays.stream(args))
                .toArray(String[]::new);
        Commands.serve((name, numbers) -> {
            long begin = System.nanoTime(), now = begin, builds = 0;
            for (; now - begin < numbers[0] * 1_000_000L; now = System.nanoTime(), builds++) {
                if (javac.run(null, messages, messages, flags) != 0) {
                    throw new IllegalStateException("the sources do not compile");
                }
            }
            return "speed=" + builds * 1e9 / (now - begin);
        });
    }
}
