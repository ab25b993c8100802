/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "tensor/queue.h"

#include "base/base.h"

struct _GstCmTensorQueue {
    GstBaseSink parent;
    void (*announce)(GstObject *parent);

    GMutex lock;
    GCond news;      /* for those who pull */
    GCond room;      /* for render() */
    GQueue finished; /* and not yet rendered */
    GQueue ready;
    guint64 ready_frames;
    guint limit;
    /* With either, render() has to let go of the preroll lock. */
    gboolean unlocked, starting;

    /* What a pull returns when nothing is ready. While the stream flows, that is a timeout. */
    CudaMotionPull status;

    /* So that a waiter learns of a flush or a stop that is over by the time it wakes. */
    guint interruptions;
    CudaMotionPull interruption;
};

G_DEFINE_TYPE(GstCmTensorQueue, gst_cm_tensor_queue, GST_TYPE_BASE_SINK)

static gboolean is_interrupted(const GstCmTensorQueue *self)
{
    return self->status == CUDAMOTION_PULL_FLUSHED || self->status == CUDAMOTION_PULL_STOPPED;
}

/* Drops all tensors, and wakes all who wait for one. Only a start ends a stop. */
static void interrupt(GstCmTensorQueue *self, CudaMotionPull cause)
{
    g_mutex_lock(&self->lock);
    if (self->status != CUDAMOTION_PULL_STOPPED && self->status != cause) {
        self->status = self->interruption = cause;
        self->interruptions++;
    }
    GQueue finished = self->finished, ready = self->ready;
    g_queue_init(&self->finished);
    g_queue_init(&self->ready);
    self->ready_frames = 0;
    g_cond_broadcast(&self->news);
    g_cond_signal(&self->room);
    g_mutex_unlock(&self->lock);
    gst_cm_tensors_drop(&finished);
    gst_cm_tensors_drop(&ready);
}

static void change_status(GstCmTensorQueue *self, CudaMotionPull from, CudaMotionPull to)
{
    g_mutex_lock(&self->lock);
    if (self->status == from)
        self->status = to;
    g_cond_broadcast(&self->news);
    g_mutex_unlock(&self->lock);
}

void gst_cm_tensor_queue_fail(GstCmTensorQueue *self)
{
    change_status(self, CUDAMOTION_PULL_TIMEOUT, CUDAMOTION_PULL_ERROR);
}

gboolean gst_cm_tensor_queue_is_stopped(GstCmTensorQueue *self)
{
    g_mutex_lock(&self->lock);
    const gboolean stopped = self->status == CUDAMOTION_PULL_STOPPED;
    g_mutex_unlock(&self->lock);
    return stopped;
}

void gst_cm_tensor_queue_set_limit(GstCmTensorQueue *self, guint frames)
{
    g_mutex_lock(&self->lock);
    self->limit = frames;
    g_mutex_unlock(&self->lock);
}

void gst_cm_tensor_queue_add(GstCmTensorQueue *self, GstCmTensor *tensor)
{
    g_mutex_lock(&self->lock);
    const gboolean taken = !is_interrupted(self);
    if (taken)
        g_queue_push_tail_link(&self->finished, &tensor->link);
    g_mutex_unlock(&self->lock);
    if (!taken)
        gst_cm_tensor_unref(tensor);
}

CudaMotionPull gst_cm_tensor_queue_pull(GstCmTensorQueue *self, GstClockTime timeout,
                                        CudaMotionTensor **tensor)
{
    const gint64 deadline = g_get_monotonic_time() + (gint64)(timeout / GST_USECOND);
    g_mutex_lock(&self->lock);
    const guint interruptions = self->interruptions;
    gboolean in_time = timeout > 0;
    while (in_time && self->ready.length == 0 && self->status == CUDAMOTION_PULL_TIMEOUT &&
           self->interruptions == interruptions) {
        if (GST_CLOCK_TIME_IS_VALID(timeout))
            in_time = g_cond_wait_until(&self->news, &self->lock, deadline);
        else
            g_cond_wait(&self->news, &self->lock);
    }

    const gboolean interrupted = self->interruptions != interruptions;
    const CudaMotionPull otherwise = interrupted ? self->interruption : self->status;
    GstCmTensor *next = interrupted ? NULL : gst_cm_tensors_pop(&self->ready);
    if (next) {
        self->ready_frames -= next->frames;
        g_cond_signal(&self->room);
    }
    g_mutex_unlock(&self->lock);
    *tensor = next ? gst_cm_tensor_lend(next) : NULL;
    return next ? CUDAMOTION_PULL_OK : otherwise;
}

static void publish(GstCmTensorQueue *self)
{
    g_mutex_lock(&self->lock);
    for (GstCmTensor *tensor; (tensor = gst_cm_tensors_pop(&self->finished));) {
        self->ready_frames += tensor->frames;
        g_queue_push_tail_link(&self->ready, &tensor->link);
        g_mutex_unlock(&self->lock);
        g_cond_broadcast(&self->news);
        self->announce(GST_OBJECT_PARENT(self));
        g_mutex_lock(&self->lock);
    }
    g_mutex_unlock(&self->lock);
}

static GstFlowReturn wait_for_room(GstCmTensorQueue *self)
{
    GstFlowReturn flow = GST_FLOW_OK;
    g_mutex_lock(&self->lock);
    while (flow == GST_FLOW_OK && self->ready_frames >= MAX(self->limit, 1)) {
        if (self->unlocked || self->starting) {
            g_mutex_unlock(&self->lock);
            flow = gst_base_sink_wait_preroll(GST_BASE_SINK(self));
            g_mutex_lock(&self->lock);
        } else {
            g_cond_wait(&self->room, &self->lock);
        }
    }
    if (flow == GST_FLOW_OK && is_interrupted(self))
        flow = GST_FLOW_FLUSHING;
    g_mutex_unlock(&self->lock);
    return flow;
}

static GstFlowReturn render(GstBaseSink *sink, GstBuffer *frame)
{
    GstCmTensorQueue *self = GST_CM_TENSOR_QUEUE(sink);
    const GstFlowReturn flow = wait_for_room(self);
    if (flow != GST_FLOW_OK)
        return flow;
    publish(self);
    /* Only the packer sets the limit, and never while it pushes a frame. */
    return self->limit == 0 ? wait_for_room(self) : GST_FLOW_OK;
}

static void tell_render(GstCmTensorQueue *self, gboolean *flag, gboolean value)
{
    g_mutex_lock(&self->lock);
    *flag = value;
    g_cond_signal(&self->room);
    g_mutex_unlock(&self->lock);
}

static gboolean set_unlocked(GstBaseSink *sink, gboolean unlocked)
{
    GstCmTensorQueue *self = GST_CM_TENSOR_QUEUE(sink);
    tell_render(self, &self->unlocked, unlocked);
    return TRUE;
}

static gboolean unlock(GstBaseSink *sink)
{
    return set_unlocked(sink, TRUE);
}

static gboolean unlock_stop(GstBaseSink *sink)
{
    return set_unlocked(sink, FALSE);
}

static gboolean handle_event(GstBaseSink *sink, GstEvent *event)
{
    GstCmTensorQueue *self = GST_CM_TENSOR_QUEUE(sink);
    switch (GST_EVENT_TYPE(event)) {
    case GST_EVENT_FLUSH_START:
        interrupt(self, CUDAMOTION_PULL_FLUSHED);
        break;
    case GST_EVENT_FLUSH_STOP:
        interrupt(self, CUDAMOTION_PULL_FLUSHED);
        change_status(self, CUDAMOTION_PULL_FLUSHED, CUDAMOTION_PULL_TIMEOUT);
        break;
    case GST_EVENT_STREAM_START:
        change_status(self, CUDAMOTION_PULL_EOS, CUDAMOTION_PULL_TIMEOUT);
        publish(self);
        break;
    case GST_EVENT_SEGMENT_DONE:
        publish(self);
        break;
    case GST_EVENT_EOS:
        publish(self);
        change_status(self, CUDAMOTION_PULL_TIMEOUT, CUDAMOTION_PULL_EOS);
        break;
    default:
        break;
    }
    return GST_BASE_SINK_CLASS(gst_cm_tensor_queue_parent_class)->event(sink, event);
}

/* The base class would go by the decoding time, which means nothing for a raw frame. */
static void get_times(GstBaseSink *sink, GstBuffer *frame, GstClockTime *start, GstClockTime *end)
{
    *start = GST_BUFFER_PTS(frame);
    *end = gst_cm_frame_end(frame);
}

/* No pixel is read here, so the packer may be given all that it can follow. */
static gboolean propose_allocation(GstBaseSink *sink, GstQuery *query)
{
    gst_query_add_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL);
    gst_query_add_allocation_meta(query, GST_VIDEO_CROP_META_API_TYPE, NULL);
    return TRUE;
}

/* The base class takes the preroll lock for this change, and calls no unlock() first. Yet render()
 * can be waiting for room: a frame may have completed the change early, or a short pause may have
 * gone unnoticed. The thread that would make room is often this one. */
static GstStateChangeReturn start_playing(GstCmTensorQueue *self)
{
    tell_render(self, &self->starting, TRUE);
    const GstStateChangeReturn result =
        GST_ELEMENT_CLASS(gst_cm_tensor_queue_parent_class)
            ->change_state(GST_ELEMENT(self), GST_STATE_CHANGE_PAUSED_TO_PLAYING);
    GST_BASE_SINK_PREROLL_LOCK(self);
    tell_render(self, &self->starting, FALSE);
    GST_BASE_SINK_PREROLL_SIGNAL(self);
    GST_BASE_SINK_PREROLL_UNLOCK(self);
    return result;
}

static GstStateChangeReturn change_state(GstElement *element, GstStateChange transition)
{
    GstCmTensorQueue *self = GST_CM_TENSOR_QUEUE(element);
    if (transition == GST_STATE_CHANGE_PAUSED_TO_PLAYING)
        return start_playing(self);
    if (transition == GST_STATE_CHANGE_READY_TO_PAUSED)
        change_status(self, CUDAMOTION_PULL_STOPPED, CUDAMOTION_PULL_TIMEOUT);
    else if (transition == GST_STATE_CHANGE_PAUSED_TO_READY)
        interrupt(self, CUDAMOTION_PULL_STOPPED);
    return GST_ELEMENT_CLASS(gst_cm_tensor_queue_parent_class)->change_state(element, transition);
}

static void finalize(GObject *object)
{
    GstCmTensorQueue *self = GST_CM_TENSOR_QUEUE(object);
    g_mutex_clear(&self->lock);
    g_cond_clear(&self->news);
    g_cond_clear(&self->room);
    G_OBJECT_CLASS(gst_cm_tensor_queue_parent_class)->finalize(object);
}

static void gst_cm_tensor_queue_class_init(GstCmTensorQueueClass *klass)
{
    G_OBJECT_CLASS(klass)->finalize = finalize;
    GST_ELEMENT_CLASS(klass)->change_state = change_state;
    gst_cm_add_pad_template(GST_ELEMENT_CLASS(klass), GST_PAD_SINK);

    GstBaseSinkClass *sink_class = GST_BASE_SINK_CLASS(klass);
    sink_class->render = render;
    sink_class->unlock = unlock;
    sink_class->unlock_stop = unlock_stop;
    sink_class->event = handle_event;
    sink_class->get_times = get_times;
    sink_class->propose_allocation = propose_allocation;
}

static void gst_cm_tensor_queue_init(GstCmTensorQueue *self)
{
    g_mutex_init(&self->lock);
    g_cond_init(&self->news);
    g_cond_init(&self->room);
    self->status = CUDAMOTION_PULL_STOPPED;
    gst_base_sink_set_sync(GST_BASE_SINK(self), FALSE);
    gst_base_sink_set_last_sample_enabled(GST_BASE_SINK(self), FALSE);
}

GstCmTensorQueue *gst_cm_tensor_queue_new(void (*announce)(GstObject *parent))
{
    GstCmTensorQueue *self = g_object_new(gst_cm_tensor_queue_get_type(), NULL);
    self->announce = announce;
    return self;
}
