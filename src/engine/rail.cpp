#include "engine/rail.hpp"

namespace farside {
namespace {

bool does_any(const rdma_capabilities& can) { return can.has_write || can.has_read || can.has_atomics; }

}  // namespace

rail::rail(std::unique_ptr<link> made, progress& waiting, std::uint64_t peer)
    : has_rdma{does_any(made->declared().rdma)},
      line{has_rdma ? std::make_unique<offload>(std::move(made)) : std::move(made)},
      requests{*line, waiting, peer} {}

// The offload learns the keys as the answer passes.
enrolment rail::introduce(const distant_region& region) {
    if (!has_rdma) return {};
    const capabilities can = line->declared();
    const key_question question{
        .wish = {region.origin, can.peer_adapter, region.is_strong},
        .allowed = region.allowed,
        .does_atomics = can.rdma.has_atomics && region.atomics.takes(can.peer_adapter),
        // Memory may be attached again, and then its old key must be gone.
        .is_dynamic = region.is_dynamic && can.rdma.recalls_keys,
        .is_first = true};
    std::array<std::byte, sizeof(enrolment)> answer{};
    const auto source = question.packed();
    requests.wait(requests.issue(enrol_action, region.id, region.range.start, answer.size(), source.data(),
                                 answer.data()),
                  carrier::milestone::answered);
    requests.check();
    return load<enrolment>(answer.data());
}

}  // namespace farside
