#include "engine/mapped_memory.hpp"

#include <map>

#include "transport/shm/pages.hpp"

namespace farside {
namespace {

struct noted_homes {
    struct part {
        std::size_t bytes;
        memory_home home;
    };

    std::mutex lock;
    std::map<std::uint64_t, part, std::greater<>> by_address;
};

std::optional<memory_home> noted_home_of(std::span<const std::byte> memory) {
    auto& [lock, by_address] = immortal<noted_homes>();
    const std::lock_guard guard{lock};
    const auto below = by_address.lower_bound(address_of(memory.data()));
    if (below == by_address.end()) return std::nullopt;
    const std::uint64_t offset = address_of(memory.data()) - below->first;
    if (!fits(offset, memory.size(), below->second.bytes)) return std::nullopt;
    return memory_home{below->second.home.process_id, below->second.home.address + offset};
}

}  // namespace

memory_home home_of(std::span<const std::byte> memory) {
    const memory_home here{runtime::get().id(), address_of(memory.data())};
    const auto found = memory.empty() ? std::nullopt : shm::segment::find(memory.data(), memory.size());
    if (!found) return here;
    if (const auto noted = noted_home_of(memory)) return *noted;
    const std::shared_ptr<peer> owner = runtime::get().known(found->process_id);
    return owner ? memory_home{found->process_id, owner->memory().owners_address(found->at)} : here;
}

mapped_memory::mapped_memory(std::span<const neighbour> neighbours) : neighbours_{neighbours} {
    for (const neighbour& each : neighbours_) each.process->memory().begin_visit();
}

mapped_memory::~mapped_memory() {
    for (const std::span<std::byte> each : protectable_) shm::unprotect(each);
    for (const neighbour& each : neighbours_) each.process->memory().end_visit();
    if (noted_parts_.empty()) return;
    auto& [lock, by_address] = immortal<noted_homes>();
    const std::lock_guard guard{lock};
    for (const std::uint64_t start : noted_parts_) by_address.erase(start);
}

std::byte* mapped_memory::map(peer& owner, shm::place at) {
    if (shm::segment_of(at) == 0) return owner.memory().resolve(at);
    const std::shared_ptr<std::byte> start = owner.memory().hold(at);
    held_.push_back(start);
    return start.get();
}

std::byte* mapped_memory::map_data(peer& owner, shm::place at, std::size_t bytes) {
    std::byte* start = map(owner, at);
    // What this process owns is seen to when it is freed.
    if (owner.id() == runtime::get().id()) return start;
    // What starts a page may have the whole of its last one too.
    if (address_of(start) % shm::page_size() == 0) bytes = round_up(bytes, shm::page_size());
    if (bytes >= shm::page_size()) protectable_.emplace_back(start, bytes);
    return start;
}

peer& mapped_memory::hold_peer(std::uint64_t process_id) {
    const std::shared_ptr<peer> found = runtime::get().known(process_id);
    if (!found) {
        fail(errc::system,
             "a rank's memory is part of a window of a process that this one has never met. Make a window "
             "that "
             "has both first.");
    }
    held_.push_back(found);
    return *found;
}

void mapped_memory::note_home(std::span<const std::byte> part, memory_home home) {
    if (part.empty()) return;
    noted_parts_.push_back(address_of(part.data()));
    auto& [lock, by_address] = immortal<noted_homes>();
    const std::lock_guard guard{lock};
    by_address[noted_parts_.back()] = {part.size(), home};
}

}  // namespace farside
