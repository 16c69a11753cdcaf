#include "engine/mapped_memory.hpp"

#include "transport/shm/pages.hpp"

namespace farside {

memory_home home_of(std::span<const std::byte> memory) {
    const memory_home here{runtime::get().id(), address_of(memory.data())};
    const auto found = memory.empty() ? std::nullopt : shm::segment::find(memory.data(), memory.size());
    if (!found) return here;
    const std::shared_ptr<peer> owner = runtime::get().known(found->process_id);
    return owner ? memory_home{found->process_id, owner->memory().owners_address(found->at)} : here;
}

atomic_domain domain_at(std::uint64_t address) {
    // The window that the memory belongs to keeps its owner known.
    const memory_home home = home_of({pointer_to(address), 1});
    return runtime::get().known(home.process_id)->domain(home.address - address);
}

mapped_memory::mapped_memory(std::span<const neighbour> neighbours, bool visits)
    : neighbours_{neighbours}, visits_{visits} {
    if (!visits_) return;
    for (const neighbour& each : neighbours_) each.process->memory().begin_visit();
}

mapped_memory::~mapped_memory() {
    for (const auto& [start, bytes] : shown_) {
        // What starts a page may have the whole of its last one too.
        const bool starts_page = address_of(start) % shm::page_size() == 0;
        shm::unprotect({start, starts_page ? round_up(bytes, shm::page_size()) : bytes});
        shm::drop_registrations({start, bytes});
    }
    for (const neighbour& each : neighbours_) {
        shm::arena_view& theirs = each.process->memory();
        visits_ ? theirs.end_visit() : theirs.drop_freed();
    }
}

std::byte* mapped_memory::map(peer& owner, shm::place at) {
    if (shm::segment_of(at) == 0) return owner.memory().in_first_segment(at);
    const std::shared_ptr<std::byte> start = owner.memory().hold(at);
    held_.push_back(start);
    return start.get();
}

void mapped_memory::show(std::span<std::byte> part) {
    if (!part.empty()) shown_.emplace(part.data(), part.size());
}

peer& mapped_memory::hold_peer(std::uint64_t process_id) {
    const std::shared_ptr<peer> found = runtime::get().known(process_id);
    if (!found) {
        fail(errc::shared,
             "a rank's memory is part of a window of a process that this one has never met. First make a "
             "window that has both.");
    }
    held_.push_back(found);
    return *found;
}

}  // namespace farside
