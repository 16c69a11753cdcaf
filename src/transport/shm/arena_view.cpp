#include "transport/shm/arena_view.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <set>

#include "base/error.hpp"
#include "transport/shm/arena_file.hpp"
#include "transport/shm/handover.hpp"

namespace farside::shm {
namespace {

struct all_views {
    std::mutex lock;  // Taken before that of any view.
    std::set<arena_view*> views;
};

// What other neighbours have freed may be taking the address space that a mapping needs.
template <class Map>
std::shared_ptr<segment> making_room(Map map) {
    try {
        return map();
    } catch (const error& failure) {
        if (failure.code() != errc::no_memory) throw;
    }
    {
        auto& [lock, views] = immortal<all_views>();
        const std::lock_guard guard{lock};
        for (arena_view* each : views) each->drop_freed();
    }
    return map();
}

}  // namespace

arena_view::arena_view(const arena_name& neighbours)
    : arena_view{neighbours, handover::file_of(neighbours.process_id)} {
    if (header_->process_id != name_.process_id) fail(errc::system, "process {} is not the rank.", name_.pid);
}

arena_view::arena_view(const arena_name& name, std::shared_ptr<const descriptor> kept_file)
    : name_{name},
      kept_file_{std::move(kept_file)},
      first_{making_room([this] { return map(0, 0, arena_header::first_segment_bytes); })},
      header_{reinterpret_cast<arena_header*>(first_->bytes().data())} {
    auto& [lock, views] = immortal<all_views>();
    const std::lock_guard guard{lock};
    views.insert(this);
}

arena_view::~arena_view() {
    auto& [lock, views] = immortal<all_views>();
    const std::lock_guard guard{lock};
    views.erase(this);
}

// The file is opened anew for each segment, so that a large host does not cost a descriptor per rank.
descriptor arena_view::open_file() const {
    if (name_.is_reachable()) {
        const standard_streams_guard streams;
        descriptor file{open(name_.path().c_str(), O_RDWR | O_CLOEXEC)};
        if (!file)
            fail(errc::system, "cannot open the memory of process {}: {}.", name_.pid, describe_errno(errno));
        // The owner's program may have put another file there meanwhile.
        std::uint64_t found = 0;
        if (pread(file.number(), &found, sizeof found, 0) > 0 && found == name_.process_id) return file;
    }
    fail(errc::system,
         "the memory of process {} is not at {}. Run the ranks as one user, in one PID or network namespace, "
         "and leave that descriptor open.",
         name_.pid, name_.path());
}

std::shared_ptr<segment> arena_view::map(std::size_t index, std::uint64_t file_offset,
                                         std::size_t bytes) const {
    const descriptor opened = kept_file_ ? descriptor{} : open_file();
    return std::make_shared<segment>(required_number(kept_file_ ? *kept_file_ : opened), file_offset, bytes,
                                     location{name_.process_id, make_place(index, 0)});
}

std::shared_ptr<segment> arena_view::find_or_map(std::size_t index) {
    const std::uint64_t serial = serial_of(index);
    if (serial == 0)
        fail(errc::range, "process {} has freed the memory. Complete its uses first.", name_.pid);
    if (const auto known = mappings_.find(index);
        known != mappings_.end() && known->second.serial == serial) {
        if (std::shared_ptr<segment> held = known->second.held.lock()) return held;
    }
    drop_shortcuts(false);
    const arena_header::extent& part = header_->segments[index];
    std::shared_ptr<segment> made = map(index, part.file_offset, part.bytes);
    mappings_[index] = {serial, made};
    return made;
}

std::shared_ptr<segment> arena_view::hold_segment(std::size_t index) {
    if (index == 0) return first_;
    return making_room([&] {
        const std::lock_guard guard{lock_};
        return find_or_map(index);
    });
}

// A failure is remembered. Otherwise an operation on mapped memory could overtake one that went by request.
bool arena_view::add_shortcut(std::size_t index, std::uint64_t serial) {
    std::shared_ptr<segment> held;
    try {
        held = hold_segment(index);
    } catch (const error&) {
        // The owner can still be asked.
    }
    const std::lock_guard guard{lock_};
    if (serial_of(index) != serial) return false;
    shortcut& made = shortcuts_[index];
    if (made.serial.load(std::memory_order_relaxed) == serial) return true;
    made.base.store(held ? held->bytes().data() : nullptr, std::memory_order_relaxed);
    held_for_shortcuts_[index] = std::move(held);
    made.serial.store(serial, std::memory_order_release);
    return true;
}

void arena_view::drop_shortcuts(bool even_in_use) {
    std::erase_if(held_for_shortcuts_, [&](const auto& each) {
        std::atomic<std::uint64_t>& serial = shortcuts_[each.first].serial;
        if (!even_in_use && serial.load(std::memory_order_relaxed) == serial_of(each.first)) return false;
        serial.store(0, std::memory_order_relaxed);
        return true;
    });
}

void arena_view::begin_visit() {
    const std::lock_guard guard{lock_};
    ++visits_;
}

void arena_view::end_visit() {
    const std::lock_guard guard{lock_};
    drop_shortcuts(--visits_ == 0);
}

void arena_view::drop_freed() {
    const std::lock_guard guard{lock_};
    drop_shortcuts(false);
}

}  // namespace farside::shm
