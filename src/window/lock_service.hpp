#pragma once

#include <optional>

#include "window/lock_proxy.hpp"
#include "window/phase_relay.hpp"
#include "window/remote_locks.hpp"

namespace farside {

// All that the locks of a window need if it spans hosts. It hands each message to the part that it is for.
class lock_service final : lock_mailbox::reader {
public:
    lock_service(region_set& regions, lock_mailbox& mail);
    lock_service(const lock_service&) = delete;
    lock_service& operator=(const lock_service&) = delete;
    ~lock_service() { mail_.close(); }

    remote_locks& taken() { return taken_; }

private:
    lock_message read(const lock_message& arrived) override;
    void attend(bool checks_peers) override;

    lock_mailbox& mail_;
    remote_locks taken_;
    lock_proxy proxy_;
    std::unique_ptr<phase_relay> relay_;  // At a leader.
};

}  // namespace farside
