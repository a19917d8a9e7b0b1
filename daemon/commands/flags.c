#include "daemon/commands/flags.h"

#include <string.h>

#include "common/text.h"

static void list_short_flags(const struct option *flags, char *out)
{
	out = stpcpy(out, "+:");
	for (; flags->name; flags++) {
		if (flags->val >= FIRST_LONG_FLAG)
			continue;
		*out++ = (char)flags->val;
		if (flags->has_arg)
			*out++ = ':';
	}
	*out = 0;
}

int flags_parse(int argc, char **argv, const struct option *flags, flag_handler *handle,
		void *context, struct error *err)
{
	char letters[2 * FIRST_LONG_FLAG];

	list_short_flags(flags, letters);
	opterr = 0;
	optind = 0;
	for (int flag, at = 1; (flag = getopt_long(argc, argv, letters, flags, NULL)) != -1;
	     at = optind) {
		char letter[] = { '-', (char)optopt, 0 };
		const char *word = text_starts_with(argv[at], "--") ? argv[at] : letter;

		if (flag == ':')
			return error_set(err, -EINVAL,
					 "%s needs a value (see `mixstack %s --help`)", word,
					 argv[0]);
		if (flag == '?')
			return error_set(err, -EINVAL,
					 "%s takes no flag %s (see `mixstack %s --help`)", argv[0],
					 word, argv[0]);
		if (handle(flag, optarg, context, err) < 0)
			return err->code;
	}
	return optind;
}
