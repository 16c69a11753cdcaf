#pragma once

#include <atomic>

namespace farside {

#ifdef __SANITIZE_THREAD__
// The thread sanitizer sees neither fences nor the ordering that passes through another process. One
// shared word tells it what they give: each fence follows every earlier one of this process.
inline std::atomic<int> fence_order;
inline void fence(std::memory_order /*unused*/) { fence_order.fetch_add(0); }
// Marks a step of a handshake that other processes may take part in.
inline void show_order_to_sanitizer() { fence_order.fetch_add(0); }
#else
[[gnu::always_inline]] inline void show_order_to_sanitizer() {}
[[gnu::always_inline]] inline void fence(std::memory_order order) {
#ifdef __x86_64__
    // The compiler would lock the word that holds the return address, and the return would wait for it.
    if (order == std::memory_order_seq_cst) {
        asm volatile("lock orl $0, -128(%%rsp)" : : : "memory", "cc");
        return;
    }
#endif
    std::atomic_thread_fence(order);
}
#endif

// The two halves of an asymmetric full fence. The frequent side pays nothing; the rare side has the
// kernel run a fence on every core that the frequent side may be on.
[[gnu::always_inline]] inline void light_fence() { std::atomic_signal_fence(std::memory_order_seq_cst); }

enum class fence_scope { process, host };

// Whether the kernel lets this process issue heavy fences.
bool heavy_fence_available(fence_scope scope) noexcept;
// Makes heavy fences reach this process. The first call can take milliseconds.
bool accept_heavy_fences(fence_scope scope) noexcept;
void heavy_fence(fence_scope scope) noexcept;

// A value that threads share without needing order: a flag, a hint or a statistic.
template <class T>
class relaxed {
public:
    constexpr relaxed() = default;
    constexpr explicit relaxed(T value) : value_{value} {}
    T get() const { return value_.load(std::memory_order_relaxed); }
    void set(T value) { value_.store(value, std::memory_order_relaxed); }

private:
    std::atomic<T> value_{};
};

}  // namespace farside
