package workloads;

import java.lang.instrument.ClassDefinition;
import java.lang.instrument.Instrumentation;
import java.nio.file.Files;
import java.nio.file.Paths;

/**
 * An agent and its program. "spin CPU_MS" runs Patient in a new thread, redefines the class while
 * that thread is in it, and gives Leaf's answer. The property "redefined" is the path of the second
 * version's class file.
 */
public final class Redefiner {
    private static Instrumentation instrumentation;
    private static int redefinitions;

    public static void premain(String options, Instrumentation given) {
        instrumentation = given;
    }

    private static String spinAndRedefine(byte[] nextVersion, int cpuMillis) throws Exception {
        for (int i = 0; i < 20_000; i++) {
            Patient.enter(0);
        }
        String earlier = Leaf.answer();
        Thread thread = new Thread(() -> Patient.enter(cpuMillis));
        thread.start();
        // Each trace is a new string, and the thread is in the leaf once it has taken one.
        while (Leaf.answer() == earlier) {
            Thread.sleep(1);
        }
        Thread.sleep(cpuMillis / 3);
        instrumentation.redefineClasses(new ClassDefinition(Patient.class, nextVersion));
        thread.join();
        // Frees the old version, for the next one to take its place.
        System.gc();
        return Leaf.answer();
    }

    public static void main(String[] args) throws Exception {
        byte[][] versions = {
            FreshLoader.classFile("workloads.Patient"),
            Files.readAllBytes(Paths.get(System.getProperty("redefined"))),
        };
        Commands.serve(
                (name, numbers) -> spinAndRedefine(versions[++redefinitions % 2], numbers[0]));
    }
}
