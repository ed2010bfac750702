/* SPDX-License-Identifier: BSD-3-Clause */
/* Times look-ups in a std::map whose nodes lie in lines that a subject allocated. */
#include "bench/lines/tree.h"

#include <algorithm>
#include <map>
#include <memory_resource>
#include <numeric>
#include <random>
#include <vector>

namespace
{

constexpr unsigned timed_lookups = 4096;
/* A node leaves the last word of its line free. A cycle through those words warms the caches. */
constexpr std::size_t node_room = NUCA_LINE - sizeof(void *);

/* The lines were allocated beforehand, so that every subject's map is the same code. */
class given_lines final : public std::pmr::memory_resource
{
public:
	explicit given_lines(void *const *lines) : next(lines)
	{
	}

private:
	void *do_allocate(std::size_t bytes, std::size_t) override
	{
		if (bytes > node_room)
			throw std::bad_alloc();
		return *next++;
	}

	void do_deallocate(void *, std::size_t, std::size_t) override
	{
	}

	bool do_is_equal(const std::pmr::memory_resource &other) const noexcept override
	{
		return this == &other;
	}

	void *const *next;
};

} // namespace

struct tree {
	tree(void *const *nodes, uint32_t count, uint64_t seed) : cycle(count), resource(nodes)
	{
		std::vector<uint64_t> keys(count);
		std::mt19937_64 random(seed);

		std::iota(keys.begin(), keys.end(), 0);
		std::shuffle(keys.begin(), keys.end(), random);
		for (uint64_t inserted : keys)
			next_key.emplace(inserted, 0);
		/* Shuffle again, or look-ups would meet the nodes in address order. */
		std::shuffle(keys.begin(), keys.end(), random);
		for (uint32_t i = 0; i < count; i++)
			next_key[keys[i]] = keys[(i + 1) % count];
		for (uint32_t i = 0; i < count; i++)
			cycle[i] = static_cast<char *>(nodes[i]) + node_room;
		nuca_link_cycle(cycle.data(), count, &seed);
	}

	double look_up(nuca_stream *stream)
	{
		uint64_t started = nuca_now_ns(), at = key;

		for (unsigned i = 0; i < timed_lookups; i++) {
			at = next_key.find(at)->second;
			nuca_stream_advance(stream);
		}
		key = at;
		return static_cast<double>(nuca_now_ns() - started) / timed_lookups;
	}

	std::vector<void *> cycle;
	given_lines resource;
	std::pmr::map<uint64_t, uint64_t> next_key{&resource};
	uint64_t key = 0;
};

tree *
tree_create(void *const *lines, uint32_t count, uint64_t *seed)
{
	try {
		return new tree(lines, count, nuca_random(seed));
	} catch (const std::bad_alloc &) {
		(void)nuca_fail(ENOMEM, "no memory for a map of %u keys", count);
		return nullptr;
	}
}

void
tree_free(tree *tree)
{
	delete tree;
}

double
tree_time(tree *tree, nuca_stream *stream)
{
	nuca_time_cycle(tree->cycle.data(), tree->cycle.size(), nullptr);
	tree->look_up(stream);
	return tree->look_up(stream);
}
