package workloads;

/**
 * Methods named with characters of two, three and four bytes. One name is longer than what BPF
 * reads at once. Its command is "spin CPU_MS".
 */
public final class Names {
    private static void größe(int cpuMillis) {
        計算(cpuMillis);
    }

    private static void 計算(int cpuMillis) {
        𠮷田𝒳𝒳𝒳𝒳𝒳𝒳𝒳𝒳𝒳𝒳𝒳𝒳𝒳𝒳𝒳𝒳𝒳𝒳𝒳𝒳𝒳𝒳𝒳𝒳(cpuMillis);
    }

    private static void 𠮷田𝒳𝒳𝒳𝒳𝒳𝒳𝒳𝒳𝒳𝒳𝒳𝒳𝒳𝒳𝒳𝒳𝒳𝒳𝒳𝒳𝒳𝒳𝒳𝒳(int cpuMillis) {
        Leaf.spin(cpuMillis);
    }

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 20_000; i++) {
            größe(0);
        }
        Commands.serve((name, numbers) -> {
            größe(numbers[0]);
            return "";
        });
    }
}
