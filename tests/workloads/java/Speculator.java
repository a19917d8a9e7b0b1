package workloads;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MutableCallSite;

/**
 * Has two recursive methods compiled, then breaks what the compiler assumed while hundreds of their
 * frames are on the stack. Each frame is deoptimized by itself. The JVM does not assume the same
 * twice, so it takes a fresh copy of the class for each run.
 */
public final class Speculator implements Runnable {
    private static final int DEPTH = 1500;
    private static final MutableCallSite SITE =
            new MutableCallSite(MethodHandles.constant(int.class, 1));
    private static final MethodHandle CONSTANT = SITE.dynamicInvoker();

    private boolean surprise;

    /** A branch that was never taken is compiled as an uncommon trap. */
    private int trap(int depth) {
        int sum = depth == 0 ? 0 : trap(depth - 1);
        return surprise ? sum + 3 : sum + 1;
    }

    /** A new target invalidates the code, whose frames then return into the deopt handler. */
    private int invalidate(int depth, Runnable atBottom) throws Throwable {
        if (depth == 0) {
            atBottom.run();
            return 0;
        }
        return invalidate(depth - 1, atBottom) + (int) CONSTANT.invokeExact();
    }

    @Override
    public void run() {
        try {
            for (int i = 0; i < 1000; i++) {
                trap(20);
                invalidate(20, Thread::interrupted);
            }
            surprise = true;
            trap(DEPTH);
            invalidate(DEPTH, () -> SITE.setTarget(MethodHandles.constant(int.class, 2)));
        } catch (Throwable e) {
            throw new IllegalStateException(e);
        }
    }
}
