/* Burns CPU time in OpenSSL's assembly, which moves its stack pointer in ways of its own. */
#include <err.h>
#include <openssl/bn.h>
#include <openssl/evp.h>
#include <stdlib.h>

#include "burn.h"
#include "commands.h"

static unsigned char input[1 << 16], output[sizeof(input) + EVP_MAX_BLOCK_LENGTH];

static void check(int result)
{
	if (result != 1)
		errx(EXIT_FAILURE, "OpenSSL failed");
}

static KEEP_FRAME void run_digests(long cpu_ms, long unused)
{
	const EVP_MD *kinds[] = { EVP_sha1(), EVP_sha256(), EVP_sha512(), EVP_sha3_256() };

	for (int i = 0; i < 4; i++)
		for (long end_us = burned_us_after(cpu_ms / 4); burned_us() < end_us;)
			check(EVP_Digest(input, sizeof(input), output, NULL, kinds[i], NULL));
}

static KEEP_FRAME void encrypt_with(const EVP_CIPHER *kind, long cpu_ms)
{
	EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
	int size;

	check(EVP_EncryptInit(context, kind, input, input));
	for (long end_us = burned_us_after(cpu_ms); burned_us() < end_us;)
		check(EVP_EncryptUpdate(context, output, &size, input, sizeof(input)));
	EVP_CIPHER_CTX_free(context);
}

static KEEP_FRAME void run_ciphers(long cpu_ms, long unused)
{
	encrypt_with(EVP_aes_128_cbc(), cpu_ms / 3);
	encrypt_with(EVP_aes_128_ctr(), cpu_ms / 3);
	encrypt_with(EVP_chacha20_poly1305(), cpu_ms / 3);
}

static KEEP_FRAME void run_gcm(long cpu_ms, long unused)
{
	encrypt_with(EVP_aes_256_gcm(), cpu_ms);
}

static KEEP_FRAME void run_powers(long cpu_ms, long unused)
{
	BIGNUM *prime = BN_get_rfc3526_prime_2048(NULL), *base = BN_get_rfc2409_prime_1024(NULL);
	BIGNUM *power = BN_new();
	BN_CTX *context = BN_CTX_new();

	for (long end_us = burned_us_after(cpu_ms); burned_us() < end_us;)
		check(BN_mod_exp_mont_consttime(power, base, base, prime, context, NULL));
	BN_CTX_free(context);
	BN_free(power);
	BN_free(base);
	BN_free(prime);
}

int main(int argc, char **argv)
{
	static const struct command commands[] = {
		{ "digests", run_digests }, /* CPU_MS */
		{ "ciphers", run_ciphers }, /* CPU_MS */
		{ "gcm", run_gcm },	    /* CPU_MS */
		{ "powers", run_powers },   /* CPU_MS */
		{ 0 },
	};

	return commands_serve(commands, argc, argv);
}
