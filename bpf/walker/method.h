/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The check value that tells an interpreted frame's Method from any that later gets its address. */
#pragma once

#include "bpf/walker/walk.h"

/* 0 if the Symbol can't be read. It ends the deepest chain of calls, with no stack to spare. */
WALK_STEP u64 method_symbol_hash(struct walk *w, u64 symbol)
{
	REQUIRE(w);
	const struct hotspot_method_layout *at = &w->target.jvm.method;

	if (hotspot_is_shared(at, symbol))
		return symbol;
	if (!access_memory(w, w->header, sizeof(u16), symbol + at->symbol_length))
		return 0;

	u64 hash = LOAD(u16, w->header), text = symbol + at->symbol_body;
	u64 end = text + hash;

	for (u32 i = 0; i < HOTSPOT_HASHED_BYTES / HOTSPOT_SYMBOL_BYTES && text < end; i++) {
		u64 size = MIN(end - text, HOTSPOT_SYMBOL_BYTES);

		OPAQUE(size);
		if (size > HOTSPOT_SYMBOL_BYTES || !access_memory(w, w->header, size, text))
			return 0;
		hash = hotspot_hash_piece(hash, w->header, size);
		text += size;
	}
	return hash;
}

/* Sets now.shape from the ConstMethod at @address. */
WALK_STEP int method_read_shape(struct walk *w, u64 address)
{
	REQUIRE(w);
	const struct hotspot_method_layout *at = &w->target.jvm.method;
	struct method_shape *shape = &w->now.shape;
	u64 size = at->const_method_size;

	OPAQUE(size);
	if (size > HOTSPOT_CONST_METHOD_BYTES || !access_memory(w, w->header, size, address))
		return false;

	u64 pool = FIELD(u64, w->header, HOTSPOT_CONST_METHOD_BYTES, at->pool);

	shape->name_index = FIELD(u16, w->header, HOTSPOT_CONST_METHOD_BYTES, at->name_index);
	shape->code_size = FIELD(u16, w->header, HOTSPOT_CONST_METHOD_BYTES, at->code_size);
	if (pool != shape->pool) {
		shape->pool = pool;
		shape->klass = 0;
		access_memory(w, &shape->klass, sizeof(shape->klass), pool + at->pool_holder);
		shape->class_name_hash = 0;
	}
	return true;
}

/* Takes now.shape as that of @const_method. 0 if the names can't be read. */
WALK_INLINE u32 method_hash_names(struct walk *w, u64 const_method)
{
	const struct hotspot_method_layout *at = &w->target.jvm.method;
	struct method_shape *shape = &w->now.shape;

	if (!shape->class_name_hash)
		shape->class_name_hash =
			method_symbol_hash(w, walk_read_word(w, shape->klass + at->klass_name));

	u64 name = walk_read_word(w, shape->pool + at->pool_size + 8ULL * shape->name_index);
	u64 name_hash = method_symbol_hash(w, name);

	if (!name_hash || !shape->class_name_hash)
		return 0;
	return hotspot_method_check(const_method, shape->code_size, shape->class_name_hash,
				    name_hash);
}

/*
 * While no class is unloaded, a Klass keeps its name, and so does an index into its constant pool,
 * also across a redefinition. So the names need no second look for as long as this stays the same.
 * 0 if that can't be told.
 */
WALK_STEP u64 method_seal(struct walk *w, u64 const_method, u32 check)
{
	REQUIRE(w);
	const struct method_shape *shape = &w->now.shape;
	u64 sizes = (u64)shape->name_index << 48 | (u64)shape->code_size << 32 | check;

	if (!w->now.epoch) {
		if (!access_memory(w, &w->word, sizeof(u32), w->target.jvm.unload_count))
			return 0;
		w->now.epoch = hash_mix(w->serial, w->word << 32);
	}

	u64 seal = hash_mix(hash_mix(w->now.epoch, w->now.method), const_method);

	return hash_mix(hash_mix(hash_mix(seal, shape->pool), shape->klass), sizes);
}

/* Sets now.method_check for now.method, or to 0 if it can't be read. @bcp may be 0. */
WALK_STEP int method_find_check(struct walk *w, u64 bcp)
{
	REQUIRE(w);
	const struct hotspot_method_layout *at = &w->target.jvm.method;
	struct known_method *known = access_known_method(w, hash_mix(w->now.method, w->serial));
	u64 const_method = known ? known->const_method : 0;

	/* A bcp within a ConstMethod's code shows that it is the one which runs. */
	if (known && bcp - const_method - at->const_method_size < known->code_size) {
		w->now.method_check = known->check;

		u64 seal = known->seal;

		if (seal && method_read_shape(w, const_method) &&
		    bcp - const_method - at->const_method_size < w->now.shape.code_size &&
		    seal == method_seal(w, const_method, w->now.method_check))
			return 0;
	}
	const_method = walk_read_word(w, w->now.method + at->const_method);
	w->now.method_check =
		method_read_shape(w, const_method) ? method_hash_names(w, const_method) : 0;
	if (known && w->now.method_check) {
		known->const_method = const_method;
		known->check = w->now.method_check;
		known->code_size = w->now.shape.code_size;
		known->seal = method_seal(w, const_method, w->now.method_check);
	}
	return 0;
}
