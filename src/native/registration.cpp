#include "native/registration.hpp"

#include <deque>

#include "engine/adapter_atomics.hpp"

namespace farside::native {
namespace {

class header_pool {
public:
    region_header& take() {
        const std::lock_guard guard{lock_};
        reclaim_some();
        if (vacant_.empty()) {
            return *reinterpret_cast<region_header*>(
                shm::arena::instance().allocate(sizeof(region_header)).release());
        }
        region_header& taken = *vacant_.back();
        vacant_.pop_back();
        return taken;
    }

    void give_back(registration::remains left) {
        const std::lock_guard guard{lock_};
        held_.push_front(std::move(left));
        reclaim_some();
    }

private:
    // A few at each call, so that many that stay held cost no more than one.
    void reclaim_some() {
        for (std::size_t turns = std::min<std::size_t>(held_.size(), 3); turns > 0; --turns) {
            registration::remains oldest = std::move(held_.front());
            held_.pop_front();
            if (oldest.header->holders.load() > 0) {
                held_.push_back(std::move(oldest));
            } else {
                show_order_to_sanitizer();
                vacant_.push_back(oldest.header);
            }
        }
    }

    std::mutex lock_;
    std::vector<region_header*> vacant_;
    std::deque<registration::remains> held_;
};

void check(std::optional<std::byte*> base, std::size_t size, const region_options& options) {
    if (base == nullptr && size > 0) {
        fail(errc::buffer, "the memory of {} bytes is null. Pass its address.", size);
    }
    if (base && !fits(address_of(*base), size, std::uint64_t{1} << 57)) {
        fail(errc::size, "{} bytes at {:#x} run past the last address.", size, address_of(*base));
    }
    if (options.counters > tally::most) {
        fail(errc::counter, "{} counters are asked for. Ask for at most {}.", options.counters, tally::most);
    }
}

}  // namespace

registration::registration(std::shared_ptr<membership> group, std::optional<std::byte*> base,
                           std::size_t size, const region_options& options)
    : group_{std::move(group)} {
    check(base, size, options);
    shm::arena& arena = shm::arena::instance();
    const std::size_t neighbours = group_->members().neighbours().size();
    if (!base) shared_.data = arena.allocate(size, cache_line, shm::arena::purpose::region);
    shared_.pins = arena.allocate(neighbours * sizeof *pins_);
    shared_.tallies = arena.allocate(options.counters * sizeof(tally));
    bytes_ = {base.value_or(shared_.data.get()), size};
    tallies_ = {reinterpret_cast<tally*>(shared_.tallies.get()), options.counters};
    pins_ = reinterpret_cast<std::atomic<std::uint64_t>*>(shared_.pins.get());

    const std::uint64_t start = claim_offsets(std::max<std::uint64_t>(size, options.counters));
    const atomic_home atomics =
        options.atomics == atomics_by::adapter
            ? choose_adapter(group_->members(), group_->next_adapter_turn(), bytes_.data())
            : atomic_home{};
    const permissions allowed = permissions_for(options.access);
    exposure_.emplace(
        exposure::parts{.memory = {address_of(bytes_.data()) - start,
                                   group_->members().self().domain(address_of(bytes_.data()) - start), !base},
                        .range = {start, size},
                        .allowed = allowed,
                        .tallies = tallies_,
                        .events = &group_->events(),
                        .atomics = atomics});

    region_header& header = *(shared_.header = &immortal<header_pool>().take());
    header.address = address_of(bytes_.data());
    header.data = base ? shm::place::nowhere : arena.locate(shared_.data.get(), 1);
    header.pins = arena.locate(shared_.pins.get(), 1);
    header.tallies = arena.locate(shared_.tallies.get(), 1);
    header.allowed = allowed;
    header.start.store(start);
    key_ = seal({start, size, arena.locate(&header, 1), exposure_->key(), rank{group_->members().rank()},
                 options.counters, options.access, options.order, atomics},
                group_->secret());
    // Pairs with the acquire in execute(), which then sees what the caller has stored in the region.
    fence(std::memory_order_release);
}

registration::~registration() {
    shared_.header->start.store(0);
    await_pins();
    exposure_.reset();
    if (shared_.data && shared_.header->holders.load() > 0) shm::arena::discard(bytes_);
    immortal<header_pool>().give_back(std::move(shared_));
}

void registration::await_pins() const {
    const std::span<const neighbour> neighbours = group_->members().neighbours();
    for (std::size_t index = 0; index < neighbours.size(); ++index) {
        long_wait pace;
        bool is_lost = false;
        await(
            {}, [&] { return pins_[index].load() == 0 || is_lost; },
            [&] { is_lost = pace.check_is_due() && neighbours[index].process->memory().name().has_ended(); });
    }
}

tally& registration::tally_at(counter which) const {
    if (static_cast<std::size_t>(which) >= tallies_.size()) fail_counter(which, tallies_.size());
    return tallies_[static_cast<std::size_t>(which)];
}

void fail_counter(counter which, std::size_t count) {
    fail(errc::counter,
         "there is no counter {}, since the region has {}. Check the index, and region_options::counters.",
         static_cast<std::uint32_t>(which), count);
}

}  // namespace farside::native
