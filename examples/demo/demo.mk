DEMO := $(BUILD)/demo

.PHONY: demo demo-program
demo:
	@scripts/install-packages demo
	@$(MAKE) $(SUBMAKE_FLAGS) --silent all demo-program
	@examples/demo/run $(BUILD)/mixstack $(DEMO)

demo-program: $(DEMO)/libthumbnails.so $(DEMO)/demo/Thumbnails.class

# Without builtins, the compiler can't mend the leak by moving the allocation past the check.
$(DEMO)/libthumbnails.so: examples/demo/thumbnails.c
	@mkdir -p $(@D)
	$(CC) -O2 -fomit-frame-pointer -fno-builtin $(JNI_FLAGS) -shared -fPIC -o $@ $<

$(DEMO)/demo/Thumbnails.class: examples/demo/Thumbnails.java
	@mkdir -p $(DEMO)
	javac -d $(DEMO) $<
