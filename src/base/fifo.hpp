#pragma once

#include <cstddef>
#include <utility>
#include <vector>

namespace farside {

// A queue that allocates only to grow, where std::deque does every few items. Growing moves the items.
template <class T>
class fifo {
public:
    bool empty() const { return first_ == end_; }
    std::size_t size() const { return end_ - first_; }
    T& operator[](std::size_t index) { return items_[(first_ + index) & mask_]; }
    T& front() { return (*this)[0]; }
    T& back() { return items_[(end_ - 1) & mask_]; }

    // Adds an item as it was last left, so that it keeps what it has allocated.
    T& extend() {
        if (size() == mask_ + 1) [[unlikely]] {
            grow();
        }
        return items_[end_++ & mask_];
    }
    void push_back(const T& item) { extend() = item; }
    void pop_front() {
        if (++first_ == end_) clear();  // The same few cache lines then serve again.
    }
    void clear() { first_ = end_ = 0; }

private:
    [[gnu::noinline]] void grow() {
        std::vector<T> larger(empty() ? 4 : 2 * size());
        for (std::size_t index = 0; index < size(); ++index) larger[index] = std::move((*this)[index]);
        items_ = std::move(larger);
        mask_ = items_.size() - 1;
        end_ -= std::exchange(first_, 0);
    }

    std::vector<T> items_;
    std::size_t mask_ = ~std::size_t{0};
    std::size_t first_ = 0;
    std::size_t end_ = 0;
};

}  // namespace farside
