#include "window/lock_service.hpp"

namespace farside {

lock_service::lock_service(region_set& regions, lock_mailbox& mail)
    : mail_{mail}, taken_{regions, mail}, proxy_{regions, mail} {
    if (regions.neighbours().front().rank == regions.rank())
        relay_ = std::make_unique<phase_relay>(regions, mail);
    mail_.open(*this);
}

lock_message lock_service::read(const lock_message& arrived) {
    if (arrived.mode > lock_mode::exclusive) return {};
    const bool is_nudge = arrived.what == lock_message::kind::changed;
    if (arrived.of == lock_message::subject::rank) {
        if (arrived.is_from_origin()) return proxy_.read(arrived);
        if (!is_nudge) return taken_.hear(arrived);
        proxy_.settle();
    } else if (relay_) {
        if (arrived.is_from_origin()) return relay_->read(arrived);
        if (!is_nudge) return relay_->hear(arrived);
        relay_->settle();
    }
    return {};
}

void lock_service::attend(bool checks_peers) {
    if (checks_peers) proxy_.check_peers();
    proxy_.settle();
    if (!relay_) return;
    if (checks_peers) relay_->check_peers();
    relay_->settle();
}

}  // namespace farside
