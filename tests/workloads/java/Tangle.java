package workloads;

import java.util.function.IntUnaryOperator;

/** Small methods that inline into one with hundreds of branches, which takes C2 megabytes. */
public final class Tangle implements IntUnaryOperator {
    private static final int CALLS = 30_000;

    private final int[] cells = new int[64];

    private int one(int x) {
        return (x & 64) == 0 ? x * 31 + ++cells[x & 63] : x * 17 + 5;
    }

    private int four(int x) {
        return one(one(one(one(x))));
    }

    private int sixteen(int x) {
        return four(four(four(four(x))));
    }

    private int sixtyFour(int x) {
        return sixteen(sixteen(sixteen(sixteen(x))));
    }

    @Override
    public int applyAsInt(int x) {
        return sixtyFour(sixtyFour(sixtyFour(x)));
    }

    static void heatFreshCopy() throws Exception {
        IntUnaryOperator copy = FreshLoader.instantiate("workloads.Tangle", IntUnaryOperator.class);
        for (int i = 0; i < CALLS; i++) {
            copy.applyAsInt(i);
        }
    }
}
