#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>

#include "base/error.hpp"
#include "base/locks.hpp"

namespace farside {

// Numbers objects, so that any thread finds one with a single load. Declare it static: it starts as
// zeroes, and only the pages in use take memory.
template <class T, std::uint32_t Capacity>
class handle_table {
public:
    static constexpr std::uint32_t capacity = Capacity;

    std::uint32_t insert(T* object, const char* plural) {
        const std::lock_guard guard{lock_};
        if (free_count_ == 0 && used_ == Capacity) {
            fail(errc::no_memory, "a process can have {} {} at once. Free some first.", Capacity, plural);
        }
        const std::uint32_t index = free_count_ > 0 ? free_[--free_count_] : used_++;
        objects_[index].store(object, std::memory_order_release);  // Pairs with the acquire in find().
        return index;
    }

    void erase(std::uint32_t index) {
        const std::lock_guard guard{lock_};
        objects_[index].store(nullptr, std::memory_order_relaxed);
        free_[free_count_++] = index;
    }

    T* find(std::uint64_t index) const {
        return index < Capacity ? objects_[index].load(std::memory_order_acquire) : nullptr;
    }

private:
    std::array<std::atomic<T*>, Capacity> objects_{};
    std::array<std::uint32_t, Capacity> free_{};
    std::uint32_t free_count_ = 0;
    std::uint32_t used_ = 0;
    caller_lock lock_;
};

}  // namespace farside
