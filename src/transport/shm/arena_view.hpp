#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "base/descriptor.hpp"
#include "base/sparse_array.hpp"
#include "transport/shm/arena_name.hpp"
#include "transport/shm/segment.hpp"

namespace farside::shm {

// An arena as this process maps it. The first segment stays for as long as the view, and the others only
// while they are used. The file never shrinks, so a mapping that outlasts its owner's use is harmless.
class arena_view {
public:
    // Both throw if the arena cannot be reached, or is not the one named.
    explicit arena_view(const arena_name& neighbours);
    arena_view(const arena_name& name, std::shared_ptr<const descriptor> kept_file);
    arena_view(const arena_view&) = delete;
    arena_view& operator=(const arena_view&) = delete;
    ~arena_view();

    // Both throw if the segment cannot be mapped. It stays mapped while the result lives.
    std::shared_ptr<segment> hold_segment(std::size_t index);
    template <class T = std::byte>
    std::shared_ptr<T> hold(place at) {
        std::shared_ptr<segment> whole = hold_segment(segment_of(at));
        T* start = reinterpret_cast<T*>(whole->bytes().data() + offset_of(at));
        return {std::move(whole), start};
    }
    template <class T = std::byte>
    T* in_first_segment(place at) const {
        return reinterpret_cast<T*>(reinterpret_cast<std::byte*>(header_) + offset_of(at));
    }
    // For a place that is met in the course of an operation, during a visit. Its segment stays mapped until
    // the owner has freed all of it, or the last visit ends. Returns null if that segment, known by its
    // serial, is gone or cannot be mapped, and then goes on doing so for as long.
    template <class T = std::byte>
    T* resolve(place at, std::uint64_t serial) {
        const std::size_t index = segment_of(at);
        if (index == 0) [[likely]] {
            return in_first_segment<T>(at);
        }
        if (serial == 0 || serial != serial_of(index)) return nullptr;
        const shortcut& known = shortcuts_[index];
        // Pairs with the release in add_shortcut().
        if (known.serial.load(std::memory_order_acquire) != serial && !add_shortcut(index, serial))
            return nullptr;
        std::byte* base = known.base.load(std::memory_order_relaxed);
        return base != nullptr ? reinterpret_cast<T*>(base + offset_of(at)) : nullptr;
    }
    // Zero for the first segment, and for one that is gone. Pairs with the release in arena::grow().
    std::uint64_t serial_of(std::size_t index) const {
        return header_->segments[index].serial.load(std::memory_order_acquire);
    }

    void begin_visit();
    void end_visit();
    // Lets go of what resolve() has mapped and the owner has freed.
    void drop_freed();

    const arena_name& name() const { return name_; }
    arena_header& header() const { return *header_; }
    std::uint64_t owners_address(place at) const {
        return header_->segments[segment_of(at)].owners_address + offset_of(at);
    }

private:
    struct shortcut {
        std::atomic<std::uint64_t> serial;
        std::atomic<std::byte*> base;  // Null if it could not be mapped.
    };
    struct mapping {
        std::uint64_t serial = 0;
        std::weak_ptr<segment> held;
    };

    std::shared_ptr<segment> map(std::size_t index, std::uint64_t file_offset, std::size_t bytes) const;
    descriptor open_file() const;
    [[gnu::cold, gnu::noinline]] bool add_shortcut(std::size_t index, std::uint64_t serial);
    // These two need the lock.
    std::shared_ptr<segment> find_or_map(std::size_t index);
    void drop_shortcuts(bool even_in_use);

    arena_name name_;
    std::shared_ptr<const descriptor> kept_file_;  // Null if it is opened through /proc.
    std::shared_ptr<segment> first_;
    arena_header* header_;
    sparse_array<shortcut> shortcuts_{max_segments};
    std::mutex lock_;
    std::map<std::size_t, mapping> mappings_;
    std::map<std::size_t, std::shared_ptr<segment>> held_for_shortcuts_;
    std::size_t visits_ = 0;
};

}  // namespace farside::shm
