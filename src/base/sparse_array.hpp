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
    explicit sparse_array(std::size_t count)
        : items_{allocate(count * sizeof(T))}, bytes_{count * sizeof(T)} {}
    // NOLINTEND(bugprone-sizeof-expression)
    sparse_array(sparse_array&& other) noexcept { *this = std::move(other); }
    sparse_array& operator=(sparse_array&& other) noexcept {
        std::swap(items_, other.items_);
        std::swap(bytes_, other.bytes_);
        return *this;
    }
    ~sparse_array() {
        if (bytes_ >= least_mapped) {
            munmap(items_, bytes_);
        } else {
            ::operator delete (items_, std::align_val_t{alignof(T)});
        }
    }

    T* data() const { return items_; }
    T& operator[](std::size_t index) const { return items_[index]; }

private:
    static constexpr std::size_t least_mapped = 4 * kib;  // A smaller one would take a page all the same.

    static T* allocate(std::size_t bytes) {
        if (bytes < least_mapped) {
            return static_cast<T*>(
                std::memset(::operator new (bytes, std::align_val_t{alignof(T)}), 0, bytes));
        }
        void* pages =
            mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (pages == MAP_FAILED) throw std::bad_alloc{};
        madvise(pages, bytes, MADV_NOHUGEPAGE);
        return static_cast<T*>(pages);
    }

    T* items_ = nullptr;
    std::size_t bytes_ = 0;
};

}  // namespace farside
