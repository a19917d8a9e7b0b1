package workloads;

import java.util.Random;
import java.util.zip.Deflater;

/**
 * Compresses short messages, each with a Deflater of its own, for which zlib calls malloc several
 * times. One Deflater in a thousand is kept. "run MS" answers with the messages done in a second.
 */
public final class Packing {
    private static final Deflater[] KEPT = new Deflater[64];
    private static final byte[] MESSAGE = new byte[200], PACKED = new byte[400];

    private static void pack(long number) {
        Deflater deflater = new Deflater(Deflater.BEST_SPEED);
        deflater.setInput(MESSAGE);
        deflater.finish();
        deflater.deflate(PACKED);
        if (number % 1000 == 0) {
            int slot = (int) (number / 1000 % KEPT.length);
            Deflater older = KEPT[slot];
            KEPT[slot] = deflater;
            deflater = older;
        }
        if (deflater != null) {
            deflater.end();
        }
    }

    public static void main(String[] args) throws Exception {
        new Random(1).nextBytes(MESSAGE);
        Commands.serve((name, numbers) -> {
            long begin = System.nanoTime(), now = begin, messages = 0;
            for (; now - begin < numbers[0] * 1_000_000L; now = System.nanoTime()) {
                pack(messages++);
            }
            return "speed=" + messages * 1e9 / (now - begin);
        });
    }
}
