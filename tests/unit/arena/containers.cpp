/* SPDX-License-Identifier: BSD-3-Clause */
/* The standard containers on arenas, through the allocator and through std::pmr. */
#include <nucaslice/arena.hpp>

#include <array>
#include <cstdlib>
#include <list>
#include <map>
#include <set>
#include <thread>
#include <unordered_map>
#include <vector>

#include "fixture.h"

namespace
{

using entry = std::pair<const int, int>;
using arena_pointer = std::unique_ptr<nuca_arena, decltype(&nuca_arena_destroy)>;

constexpr int count = 3000;

arena_pointer
nearest_arena(size_t max_bytes = 0)
{
	struct recipe recipe;

	recipe_init(&recipe, NUCA_POLICY_CLOSEST_ONE);
	recipe.conf.max_bytes = max_bytes;
	return {recipe_make(&recipe), nuca_arena_destroy};
}

int
key_of(int element)
{
	return element;
}

int
key_of(const entry &element)
{
	return element.first;
}

template <class Container>
void
fill(Container &container)
{
	for (int i = 0; i < count; i++) {
		if constexpr (std::is_same_v<typename Container::value_type, int>)
			container.insert(container.end(), i);
		else
			container.insert(container.end(), entry(i, -i));
	}
}

template <class Container, class Source>
void
check(Source source)
{
	Container first{typename Container::allocator_type(source)};
	long sum = 0;

	fill(first);
	first.erase(first.begin(), std::next(first.begin(), count / 2));
	first.clear();
	fill(first);
	const Container second(std::move(first));
	for (const auto &element : second) {
		assert_int_equal(slice_of(&element), ranking[0]);
		sum += key_of(element);
	}
	assert_int_equal(sum, count * (count - 1) / 2);
}

void
nodes_lie_in_the_nearest_slice(void **)
{
	using ints = nuca::allocator<int>;
	using entries = nuca::allocator<entry>;
	auto arena = nearest_arena();

	check<std::list<int, ints>>(arena.get());
	check<std::set<int, std::less<>, ints>>(arena.get());
	check<std::multiset<int, std::less<>, ints>>(arena.get());
	check<std::map<int, int, std::less<>, entries>>(arena.get());
	check<std::multimap<int, int, std::less<>, entries>>(arena.get());
	check<std::unordered_map<int, int, std::hash<int>, std::equal_to<>, entries>>(arena.get());
	assert_true(info_of(arena.get()).held_bytes < 2 * count * NUCA_LINE);
}

void
so_do_those_of_pmr_containers(void **)
{
	auto arena = nearest_arena();
	nuca::memory_resource resource(arena.get());

	check<std::pmr::list<int>>(&resource);
	check<std::pmr::set<int>>(&resource);
	check<std::pmr::multiset<int>>(&resource);
	check<std::pmr::map<int, int>>(&resource);
	check<std::pmr::multimap<int, int>>(&resource);
	check<std::pmr::unordered_map<int, int>>(&resource);
}

void
size_and_alignment_choose_line_pair_or_heap(void **)
{
	struct alignas(256) aligned {
		char byte;
	};
	auto arena = nearest_arena();
	nuca::memory_resource resource(arena.get());
	std::vector<char, nuca::allocator<char>> line(64, 0, arena.get()),
		pair(128, 0, arena.get());
	std::vector<char, nuca::allocator<char>> large(129, 0, arena.get());
	std::vector<aligned, nuca::allocator<aligned>> odd(1, aligned(), arena.get());
	std::pmr::vector<aligned> pmr_odd(1, &resource);
	void *wide = resource.allocate(8, 128);

	assert_int_equal(slice_of(line.data()), ranking[0]);
	assert_true(nuca_arena_color_of(arena.get(), pair.data()) >= 0);
	assert_int_equal(nuca_arena_color_of(arena.get(), large.data()), -ENOENT);
	assert_int_equal(reinterpret_cast<uintptr_t>(odd.data()) % 256, 0);
	assert_int_equal(reinterpret_cast<uintptr_t>(pmr_odd.data()) % 256, 0);
	assert_int_equal(reinterpret_cast<uintptr_t>(wide) % 128, 0);
	resource.deallocate(wide, 8, 128);
}

template <class Exception, class Action>
bool
throws(Action action)
{
	try {
		action();
	} catch (const Exception &) {
		return true;
	}
	return false;
}

void
failures_are_exceptions(void **)
{
	auto arena = nearest_arena(100 * NUCA_LINE);
	std::list<int, nuca::allocator<int>> list(arena.get());
	nuca::memory_resource resource(arena.get());

	assert_true(throws<std::bad_alloc>([&] { fill(list); }));
	assert_int_equal(list.size(), 100);
	assert_true(throws<std::bad_alloc>([&] { std::pmr::list<int>(1, &resource).clear(); }));
	assert_true(throws<std::bad_alloc>(
		[&] { (void)nuca::allocator<long>(arena.get()).allocate(SIZE_MAX / 8 + 2); }));
	setenv("NUCASLICE_POLICY", "nearest", 1);
	assert_true(throws<std::system_error>([] { nuca::arena().get(); }));
	unsetenv("NUCASLICE_POLICY");
}

void
containers_keep_their_arena_when_swapped_or_orphaned(void **)
{
	nuca::arena own;
	std::list<int, nuca::allocator<int>> mine(own), inherited;

	std::thread([&] {
		std::list<int, nuca::allocator<int>> theirs;

		fill(theirs);
		inherited = std::move(theirs);
	}).join();
	assert_true(inherited.get_allocator() != nuca::allocator<long>());
	fill(inherited);
	mine.push_back(7);
	mine.swap(inherited);
	assert_int_equal(mine.size(), 2 * count);
	assert_true(inherited.get_allocator() == nuca::allocator<char>(own));
}

} // namespace

int
main()
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(nodes_lie_in_the_nearest_slice),
		cmocka_unit_test(so_do_those_of_pmr_containers),
		cmocka_unit_test(size_and_alignment_choose_line_pair_or_heap),
		cmocka_unit_test(failures_are_exceptions),
		cmocka_unit_test(containers_keep_their_arena_when_swapped_or_orphaned),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
