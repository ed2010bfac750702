/* SPDX-License-Identifier: BSD-3-Clause */
/* This header as release 1.1.0 installed it, without its comments. Never change it. */
#ifndef NUCASLICE_ARENA_HPP
#define NUCASLICE_ARENA_HPP

#include <cerrno>
#include <cstddef>
#include <memory>
#include <memory_resource>
#include <new>
#include <system_error>
#include <type_traits>

#include <nucaslice/arena.h>
#include <nucaslice/log.h>

namespace nuca
{

namespace detail
{

constexpr std::size_t pair_bytes = 2 * NUCA_LINE;

inline nuca_arena *
created(nuca_arena *arena)
{
	if (arena != nullptr)
		return arena;
	if (errno == ENOMEM)
		throw std::bad_alloc();
	throw std::system_error(errno, std::generic_category(), nuca_last_error());
}

constexpr bool
fits(std::size_t bytes, std::size_t alignment, std::size_t room) noexcept
{
	return bytes <= room && alignment <= room;
}

inline void *
take(nuca_arena *arena, std::size_t bytes, std::size_t alignment)
{
	void *object =
		fits(bytes, alignment, NUCA_LINE) ? nuca_alloc(arena) : nuca_alloc_pair(arena);

	if (object == nullptr)
		throw std::bad_alloc();
	return object;
}

inline void
give(nuca_arena *arena, void *object, std::size_t bytes, std::size_t alignment) noexcept
{
	if (fits(bytes, alignment, NUCA_LINE))
		nuca_free(arena, object);
	else
		nuca_free_pair(arena, object);
}

} // namespace detail

class arena
{
public:
	arena() : handle(detail::created(nuca_arena_create(nullptr)))
	{
	}

	explicit arena(const nuca_arena_conf &conf)
	    : handle(detail::created(nuca_arena_create(&conf)))
	{
	}

	nuca_arena *get() const noexcept
	{
		return handle.get();
	}

private:
	struct destroyer {
		void operator()(nuca_arena *doomed) const noexcept
		{
			nuca_arena_destroy(doomed);
		}
	};

	std::unique_ptr<nuca_arena, destroyer> handle;
};

template <class T> class allocator
{
public:
	using value_type = T;
	using propagate_on_container_move_assignment = std::true_type;
	using propagate_on_container_swap = std::true_type;

	allocator() : source(detail::created(nuca_thread_arena()))
	{
	}

	allocator(nuca_arena *from) noexcept : source(from)
	{
	}

	allocator(const arena &from) noexcept : source(from.get())
	{
	}

	allocator(const arena &&) = delete;

	template <class U> allocator(const allocator<U> &other) noexcept : source(other.get())
	{
	}

	[[nodiscard]] T *allocate(std::size_t count)
	{
		if (!is_small(count))
			return std::allocator<T>().allocate(count);
		return static_cast<T *>(detail::take(source, count * sizeof(T), alignof(T)));
	}

	void deallocate(T *objects, std::size_t count) noexcept
	{
		if (is_small(count))
			detail::give(source, objects, count * sizeof(T), alignof(T));
		else
			std::allocator<T>().deallocate(objects, count);
	}

	nuca_arena *get() const noexcept
	{
		return source;
	}

private:
	static constexpr bool is_small(std::size_t count) noexcept
	{
		return count <= detail::pair_bytes / sizeof(T) && alignof(T) <= detail::pair_bytes;
	}

	nuca_arena *source;
};

template <class T, class U>
bool
operator==(const allocator<T> &left, const allocator<U> &right) noexcept
{
	return left.get() == right.get();
}

template <class T, class U>
bool
operator!=(const allocator<T> &left, const allocator<U> &right) noexcept
{
	return !(left == right);
}

class memory_resource final : public std::pmr::memory_resource
{
public:
	memory_resource() : memory_resource(detail::created(nuca_thread_arena()))
	{
	}

	explicit memory_resource(nuca_arena *from, std::pmr::memory_resource *larger =
							   std::pmr::new_delete_resource()) noexcept
	    : source(from), upstream(larger)
	{
	}

	explicit memory_resource(
		const arena &from,
		std::pmr::memory_resource *larger = std::pmr::new_delete_resource()) noexcept
	    : memory_resource(from.get(), larger)
	{
	}

	explicit memory_resource(const arena &&, std::pmr::memory_resource * = nullptr) = delete;

	nuca_arena *get() const noexcept
	{
		return source;
	}

private:
	void *do_allocate(std::size_t bytes, std::size_t alignment) override
	{
		return detail::fits(bytes, alignment, detail::pair_bytes)
			       ? detail::take(source, bytes, alignment)
			       : upstream->allocate(bytes, alignment);
	}

	void do_deallocate(void *object, std::size_t bytes, std::size_t alignment) override
	{
		if (detail::fits(bytes, alignment, detail::pair_bytes))
			detail::give(source, object, bytes, alignment);
		else
			upstream->deallocate(object, bytes, alignment);
	}

	bool do_is_equal(const std::pmr::memory_resource &other) const noexcept override
	{
		return this == &other;
	}

	nuca_arena *source;
	std::pmr::memory_resource *upstream;
};

} // namespace nuca

#endif
