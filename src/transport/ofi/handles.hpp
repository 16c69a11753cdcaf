#pragma once

#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#include <memory>

namespace farside::ofi {

struct closer {
    void operator()(fi_info* each) const { fi_freeinfo(each); }
    template <class Object>
    void operator()(Object* each) const {
        fi_close(&each->fid);
    }
};

template <class T>
using owned = std::unique_ptr<T, closer>;

// Gives `open` the place for a new object, and returns its result.
template <class T, class Open>
int open_into(owned<T>& object, Open open) {
    T* made = nullptr;
    const int result = open(&made);
    object.reset(result == 0 ? made : nullptr);
    return result;
}

}  // namespace farside::ofi
