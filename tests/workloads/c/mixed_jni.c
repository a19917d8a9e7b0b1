/* The native half of Mixed.java. Its static functions are in .symtab only. */
#include <jni.h>
#include <stdint.h>

#include "keep_frame.h"

static KEEP_FRAME uint64_t scramble(uint64_t value)
{
	for (int i = 0; i < 200; i++)
		value = (value ^ (value >> 29)) * 0x9e3779b97f4a7c15;
	return value;
}

static KEEP_FRAME uint64_t hash_rounds(uint64_t value, int rounds)
{
	for (int i = 0; i < rounds; i++)
		value = scramble(value + i);
	return value;
}

JNIEXPORT jlong JNICALL Java_workloads_Mixed_hash(JNIEnv *env, jclass mixed, jlong seed)
{
	return (jlong)hash_rounds(seed, 50);
}

static KEEP_FRAME jlong call_java(JNIEnv *env, jclass mixed, jlong seed)
{
	static jmethodID target;

	if (!target)
		target = (*env)->GetStaticMethodID(env, mixed, "upcallTarget", "(J)J");
	return target ? (*env)->CallStaticLongMethod(env, mixed, target, seed) : 0;
}

JNIEXPORT jlong JNICALL Java_workloads_Mixed_callBack(JNIEnv *env, jclass mixed, jlong seed)
{
	return call_java(env, mixed, seed);
}
