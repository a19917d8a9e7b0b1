"""Generates a Java project for javac to work on. It is Java 8, so that every JDK compiles it."""

from pathlib import Path
from string import Template

CLASSES_PER_PACKAGE = 25

# Inference, lambdas, inner classes and desugaring each take javac through different code.
CLASS = Template("""\
package $package;

import java.io.*;
import java.util.*;
import java.util.function.*;
import java.util.stream.*;

public class $name<T extends Comparable<T>> implements Iterable<T> {
    public enum State { NEW, OPEN, CLOSED }

    private final List<T> items = new ArrayList<>();
    private final $other<String> neighbour = null;

    @Override
    public Iterator<T> iterator() {
        return new Iterator<T>() {
            private int next;
            public boolean hasNext() { return next < items.size(); }
            public T next() { return items.get(next++); }
        };
    }

    public <K> Map<K, List<String>> group(Function<? super T, ? extends K> key) {
        return items.stream().filter(Objects::nonNull).sorted(Comparator.reverseOrder())
            .collect(Collectors.groupingBy(key,
                Collectors.mapping(item -> "$name:" + item, Collectors.toList())));
    }

    public int weigh(State state, String unit) {
        switch (unit) {
            case "length": return neighbour.group(String::length).size();
            case "state": return state == State.OPEN ? $number : state.ordinal();
            default: return IntStream.range(0, $number).map(i -> i * unit.length()).sum();
        }
    }

    public Optional<String> firstLine(File file) {
        try (BufferedReader reader = new BufferedReader(new FileReader(file))) {
            return Optional.ofNullable(reader.readLine()).map(String::trim);
        } catch (IOException | IllegalStateException e) {
            throw new RuntimeException("read " + file + " for " + items, e);
        }
    }
}
""")


def _package(number: int) -> str:
    return f"module{number // CLASSES_PER_PACKAGE}"


def write_source_tree(root: Path, classes: int) -> list[Path]:
    files = []
    for number in range(classes):
        other = (number * 7 + 1) % classes
        file = root / _package(number) / f"Entity{number}.java"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(CLASS.substitute(package=_package(number), name=file.stem, number=number,
                                         other=f"{_package(other)}.Entity{other}"))
        files.append(file)
    return files
