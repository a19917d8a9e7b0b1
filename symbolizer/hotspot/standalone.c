#include "symbolizer/hotspot/standalone.h"

struct search {
	struct standalone_jvm *standalone;
	u64 bias;
};

static void try_mapping(const struct mapped_file *mapped, void *context)
{
	struct search *search = context;
	struct standalone_jvm *standalone = search->standalone;
	SCOPED(free) char *name = module_name_from_path(mapped->path);
	struct error ignored;

	if (standalone->libjvm || strcmp(name, JVM_LIBRARY) != 0)
		return;

	int fd = target_open_mapped(&standalone->target, mapped);

	if (fd >= 0 && module_open(fd, mapped->path, &standalone->libjvm, &ignored) == 0)
		module_bias(standalone->libjvm, mapped->begin, mapped->end - mapped->begin,
			    mapped->file_offset, &search->bias);
}

int standalone_jvm_open(struct standalone_jvm *standalone, u32 pid, struct error *err)
{
	struct search search = { .standalone = standalone };
	SCOPED(elf_file) struct elf_file *file = NULL;

	*standalone = (struct standalone_jvm){ 0 };
	target_init(&standalone->target, pid);
	if (target_each_code_mapping(&standalone->target, try_mapping, &search, err) < 0)
		return err->code;
	if (!standalone->libjvm)
		return error_set(err, -ENOENT, "pid %u is no JVM (`mixstack ps` lists them)", pid);
	/* Its exports are all that is needed, and a whole load takes many times as long. */
	if (elf_file_open(standalone->libjvm->fd, &file, err) < 0 ||
	    target_open_memory(&standalone->target, err) < 0)
		return err->code;
	symtab_add_dynamic(&standalone->libjvm->symbols, file);
	if (jvm_open(&standalone->target, standalone->libjvm, search.bias, &standalone->jvm, err) <
	    0)
		return error_wrap(err, "the JVM of pid %u can't be read", pid);
	return 0;
}

void standalone_jvm_clear(struct standalone_jvm *standalone)
{
	scoped_jvm(&standalone->jvm);
	scoped_module(&standalone->libjvm);
	target_close(&standalone->target);
}
