/* The native half of Database.java. */
#include <jni.h>
#include <rocksdb/db.h>

extern "C" {

JNIEXPORT jlong JNICALL Java_org_rocksdb_Database_open(JNIEnv *env, jclass, jstring folder)
{
	const char *path = env->GetStringUTFChars(folder, nullptr);
	rocksdb::Options options;
	rocksdb::DB *database = nullptr;

	options.create_if_missing = true;
	rocksdb::Status status = rocksdb::DB::Open(options, path, &database);

	env->ReleaseStringUTFChars(folder, path);
	if (!status.ok())
		env->ThrowNew(env->FindClass("java/lang/IllegalStateException"),
			      status.ToString().c_str());
	return reinterpret_cast<jlong>(database);
}

JNIEXPORT jlong JNICALL Java_org_rocksdb_Database_iterator(JNIEnv *, jclass, jlong database)
{
	return reinterpret_cast<jlong>(
		reinterpret_cast<rocksdb::DB *>(database)->NewIterator(rocksdb::ReadOptions()));
}

JNIEXPORT void JNICALL Java_org_rocksdb_Database_deleteIterator(JNIEnv *, jclass, jlong iterator)
{
	delete reinterpret_cast<rocksdb::Iterator *>(iterator);
}
}
