// CUPTI, found at run time. It is never linked: the host may bring its own copy, and two copies would fight.
#pragma once

#include <cupti.h>

#include <cstdint>

namespace hotwarp::trace {

// What it takes to wait for a context's work, with a limit. These come from the driver.
struct Driver {
  int version;  // As CUDA_VERSION counts; 0 if unknown.
  CUresult (*push_context)(CUcontext);
  CUresult (*pop_context)(CUcontext*);
  CUresult (*create_event)(CUevent*, unsigned flags);
  CUresult (*record_context)(CUcontext, CUevent);
  CUresult (*query_event)(CUevent);
  CUresult (*destroy_event)(CUevent);
};

struct Cupti {
  decltype(&cuptiGetVersion) get_version;
  decltype(&cuptiGetTimestamp) get_timestamp;
  decltype(&cuptiGetCallbackName) get_callback_name;
  decltype(&cuptiGetContextId) get_context_id;
  decltype(&cuptiGetStreamIdEx) get_stream_id;
  decltype(&cuptiGetGraphNodeId) get_node_id;
  decltype(&cuptiSubscribe) subscribe;
  decltype(&cuptiUnsubscribe) unsubscribe;
  decltype(&cuptiEnableCallback) enable_callback;
  decltype(&cuptiSetThreadIdType) set_thread_id_type;
  decltype(&cuptiActivityRegisterTimestampCallback) register_clock;
  decltype(&cuptiActivityRegisterCallbacks) register_buffers;
  decltype(&cuptiActivitySetAttribute) set_attribute;
  decltype(&cuptiActivityEnable) enable;
  decltype(&cuptiActivityEnableAndDump) enable_and_dump;
  decltype(&cuptiActivityDisable) disable;
  decltype(&cuptiActivityConfigureUnifiedMemoryCounter) configure_unified_memory;
  decltype(&cuptiActivityGetNextRecord) get_next_record;
  decltype(&cuptiActivityGetNumDroppedRecords) get_dropped_records;
  decltype(&cuptiActivityFlushAll) flush_all;
  decltype(&cuptiFinalize) finalize;

  void* library;
  Driver driver;
  std::uint32_t version;
  bool can_detach;
};

// Empty until it is loaded.
extern Cupti cupti;

// Takes the copy that is already loaded, else the user's choice, else pip's, else a toolkit's.
bool load_cupti();

}  // namespace hotwarp::trace
