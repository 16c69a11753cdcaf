#include "transport/shm/arena_view.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.hpp"
#include "transport/shm/arena_file.hpp"
#include "transport/shm/handover.hpp"

namespace farside::shm {

arena_view::arena_view(const arena_name& neighbours)
    : arena_view{neighbours, handover::file_of(neighbours.process_id)} {
    if (header_->process_id != name_.process_id) fail(errc::system, "process {} is not the rank.", name_.pid);
}

arena_view::arena_view(const arena_name& name, std::shared_ptr<const descriptor> kept_file)
    : name_{name},
      kept_file_{std::move(kept_file)},
      first_{map(0, 0, arena_header::first_segment_bytes)},
      header_{reinterpret_cast<arena_header*>(first_->bytes().data())} {}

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
    const std::lock_guard guard{lock_};
    return find_or_map(index);
}

void arena_view::add_shortcut(std::size_t index) {
    const std::lock_guard guard{lock_};
    std::shared_ptr<segment> held = find_or_map(index);
    mapping& known = mappings_[index];
    shortcuts_[index].base.store(held->bytes().data(), std::memory_order_relaxed);
    shortcuts_[index].serial.store(known.serial, std::memory_order_release);
    if (!std::exchange(known.for_shortcut, std::move(held))) ++shortcut_count_;
}

void arena_view::drop_shortcuts(bool even_in_use) {
    if (shortcut_count_ == 0) return;
    for (auto& [index, each] : mappings_) {
        if (!each.for_shortcut || (!even_in_use && each.serial == serial_of(index))) continue;
        shortcuts_[index].serial.store(0, std::memory_order_relaxed);
        each.for_shortcut.reset();
        --shortcut_count_;
    }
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
