package org.rocksdb;

/** A small stand-in for RocksDB's Java binding, which Debian lacks, in that binding's package. */
public final class Database {
    public static final class Iterator implements AutoCloseable {
        private final long handle;

        private Iterator(long handle) {
            this.handle = handle;
        }

        @Override
        public void close() {
            deleteIterator(handle);
        }
    }

    static {
        System.loadLibrary("rocksbinding");
    }

    private final long handle;

    public Database(String folder) {
        handle = open(folder);
    }

    public Iterator newIterator() {
        return new Iterator(iterator(handle));
    }

    private static native long open(String folder);

    private static native long iterator(long database);

    private static native void deleteIterator(long iterator);
}
