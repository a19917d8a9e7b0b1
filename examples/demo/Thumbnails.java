package demo;

import java.util.Random;
import java.util.zip.Deflater;

/**
 * A thumbnail service with two faults to find: it spends most of its time in a native blur, and its
 * native decoder loses memory on each corrupt upload, while the Java heap stays level.
 */
public final class Thumbnails {
    private static final int SIDE = 128;
    private static final int CORRUPT_ONE_IN = 10;

    private final Random random = new Random();
    private final byte[] upload = new byte[SIDE * SIDE];
    private final byte[] thumbnail = new byte[SIDE * SIDE];
    private final Deflater deflater = new Deflater(Deflater.BEST_SPEED);
    private long rejected;

    /** Decodes and blurs an image in place. Returns false if it is corrupt. */
    private static native boolean render(byte[] image, int side);

    private void receiveUpload() {
        random.nextBytes(upload);
        upload[0] = (byte) (random.nextInt(CORRUPT_ONE_IN) == 0 ? 0 : 'P');
    }

    private void compress() {
        deflater.reset();
        deflater.setInput(upload);
        deflater.finish();
        deflater.deflate(thumbnail);
    }

    private void handleUpload() {
        receiveUpload();
        if (render(upload, SIDE)) {
            compress();
        } else {
            rejected++;
        }
    }

    public static void main(String[] args) {
        System.loadLibrary("thumbnails");
        Thumbnails service = new Thumbnails();
        System.out.println("ready");
        // It leaks for real, so it must not run on if it is forgotten.
        long end = System.nanoTime() + 120_000_000_000L;
        while (System.nanoTime() < end) {
            service.handleUpload();
        }
        System.out.println(service.rejected + " uploads rejected");
    }
}
