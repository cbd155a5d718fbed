"""Zhipu, DashScope and one-api answer in Chinese, and their numeric codes collide."""

from ..failure import Category as C
from .statuses import CAPPED
from .table import phrase

CHINESE = (
    # A limit by the minute, or on concurrency or frequency.
    phrase(C.RATE_LIMIT, "", r"^[^日周月]*?(?:每分钟|分钟内|并发|频繁)", {429}),
    phrase(C.QUOTA, "不足", r"(?:余额|积分|配额|点数)不足"),  # The balance is too low.
    phrase(C.QUOTA, "请充值"),  # Please top up.
    phrase(C.QUOTA, "欠费"),  # In arrears.
    # The quota is spent; the usage cap; the cap of a day, a week, a month or a plan.
    phrase(C.QUOTA, "额", r"(?:额度|配额|限额)~(?:不足|用尽|用完|耗尽|失败|上限)"),
    phrase(C.QUOTA, "使用上限"),
    phrase(C.QUOTA, "限", r"(?:今日|每日|每周|每月|本月|套餐)~(?:上限|限额|限制)", CAPPED),
    phrase(C.QUOTA, "套餐", r"套餐~(?:到期|过期)"),  # The plan has expired.
    # Too long; over the context or the input's length.
    phrase(C.CONTEXT_LENGTH, "超长"),
    phrase(C.CONTEXT_LENGTH, "超", r"超[过出]~(?:上下文|输入长度)|(?:上下文|输入长度)~超[过出限]"),
    # Sensitive or forbidden content.
    phrase(C.CONTENT_FILTER, "", r"敏感(?:内容|词|信息)|违规(?:内容|信息)|内容违规"),
    phrase(C.AUTHENTICATION, "", r"无效的?(?:令牌|密钥)|令牌(?:无效|已过期)"),  # A bad key.
    phrase(C.NOT_FOUND, "模型不存在"),  # No such model.
    phrase(C.RATE_LIMIT, "过", r"(?:并发数|频率|访问量)过[高大]"),  # Too much traffic.
    # Busy; no route is free; a fault of the network, or its own.
    phrase(C.UPSTREAM, "", r"繁忙|无可用渠道|负载已饱和", {400}),
    phrase(C.SERVER, "错误", r"(?:网络|内部|服务器?)错误", {400}),
)
