#pragma once

#include <sys/mman.h>

#include <cstring>
#include <new>
#include <type_traits>
#include <utility>

#include "base/memory.hpp"

namespace farside {

// An array that starts as zero bytes. In a large one, only the pages that are written take memory.
template <class T>
class sparse_array {
public:
    static_assert(std::is_trivially_destructible_v<T>);

    sparse_array() = default;
    // NOLINTBEGIN(bugprone-sizeof-expression): T may be a pointer.
    explicit sparse_array(std::size_t count, bool is_all_used = false)
        : mapped_bytes_{is_all_used || count * sizeof(T) <= most_from_heap ? 0 : count * sizeof(T)},
          items_{mapped_bytes_ > 0 ? map(mapped_bytes_) : allocate(count * sizeof(T))} {}
    // NOLINTEND(bugprone-sizeof-expression)
    sparse_array(sparse_array&& other) noexcept { *this = std::move(other); }
    sparse_array& operator=(sparse_array&& other) noexcept {
        std::swap(items_, other.items_);
        std::swap(mapped_bytes_, other.mapped_bytes_);
        return *this;
    }
    ~sparse_array() {
        if (mapped_bytes_ > 0) {
            munmap(items_, mapped_bytes_);
        } else {
            ::operator delete (items_, std::align_val_t{alignof(T)});
        }
    }

    T* data() const { return items_; }
    T& operator[](std::size_t index) const { return items_[index]; }

private:
    static constexpr std::size_t most_from_heap = 4 * kib;  // Mapped, it would take that all the same.

    static T* allocate(std::size_t bytes) {
        return static_cast<T*>(std::memset(::operator new (bytes, std::align_val_t{alignof(T)}), 0, bytes));
    }
    static T* map(std::size_t bytes) {
        void* pages =
            mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (pages == MAP_FAILED) throw std::bad_alloc{};
        madvise(pages, bytes, MADV_NOHUGEPAGE);
        return static_cast<T*>(pages);
    }

    std::size_t mapped_bytes_ = 0;
    T* items_ = nullptr;
};

}  // namespace farside
