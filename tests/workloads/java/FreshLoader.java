package workloads;

import java.io.IOException;
import java.net.URISyntaxException;
import java.nio.file.Files;
import java.nio.file.Paths;

/** Defines one class anew. It has no compiled code yet, and is unloaded once it is out of use. */
final class FreshLoader extends ClassLoader {
    static byte[] classFile(String name) throws IOException, URISyntaxException {
        String path = name.replace('.', '/') + ".class";
        return Files.readAllBytes(Paths.get(getSystemResource(path).toURI()));
    }

    static <T> T instantiate(String name, Class<T> type) throws Exception {
        byte[] bytes = classFile(name);
        Class<?> fresh = new FreshLoader().defineClass(name, bytes, 0, bytes.length);
        return type.cast(fresh.getConstructor().newInstance());
    }
}
