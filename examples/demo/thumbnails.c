/* The native half of Thumbnails.java, built like a distribution's library: no frame pointers. */
#include <jni.h>
#include <stdint.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))
#define BLUR_PASSES 24

static NOINLINE uint16_t *decode_pixels(const jbyte *image, int count)
{
	uint16_t *pixels = calloc(count, sizeof(*pixels));

	if (!pixels)
		return NULL;
	/* The leak that the demo finds: this path forgets the pixels. */
	if (image[0] != 'P')
		return NULL; /* NOLINT(clang-analyzer-unix.Malloc) */
	for (int i = 0; i < count; i++)
		pixels[i] = (uint16_t)((uint8_t)image[i] << 8);
	return pixels;
}

static NOINLINE void blur_pass(uint16_t *pixels, int count, int stride)
{
	for (int i = stride; i < count - stride; i++)
		pixels[i] = (pixels[i - stride] + pixels[i] + pixels[i + stride]) / 3;
}

static NOINLINE void blur(uint16_t *pixels, int side)
{
	for (int pass = 0; pass < BLUR_PASSES; pass++)
		blur_pass(pixels, side * side, pass % 2 ? side : 1);
}

JNIEXPORT jboolean JNICALL Java_demo_Thumbnails_render(JNIEnv *env, jclass type, jbyteArray array,
						       jint side)
{
	jbyte *image = (*env)->GetByteArrayElements(env, array, NULL);

	if (!image)
		return JNI_FALSE;

	uint16_t *pixels = decode_pixels(image, side * side);
	jboolean decoded = pixels != NULL;

	if (decoded) {
		blur(pixels, side);
		for (int i = 0; i < side * side; i++)
			image[i] = (jbyte)(pixels[i] >> 8);
		free(pixels);
	}
	(*env)->ReleaseByteArrayElements(env, array, image, 0);
	return decoded;
}
