"""Zhipu, DashScope and one-api answer in Chinese, and their numeric codes collide."""

from ..failure import Category as C
from .statuses import CAPPED
from .table import phrase

CHINESE = (
    phrase(C.QUOTA, "余额不足"),  # The balance is too low.
    phrase(C.QUOTA, "欠费"),  # In arrears.
    phrase(C.QUOTA, "额度", r"额度~(?:不足|用尽|用完|耗尽|失败)"),  # The quota is spent.
    phrase(C.QUOTA, "使用上限"),  # The usage cap.
    phrase(
        C.QUOTA, "限", r"(?:今日|每日|每周|每月|本月|套餐)~(?:上限|限额)", CAPPED
    ),  # A plan's cap.
    phrase(C.QUOTA, "套餐", r"套餐~(?:到期|过期)"),  # The plan has expired.
    phrase(C.CONTEXT_LENGTH, "超长"),  # Too long.
    phrase(C.CONTENT_FILTER, "敏感内容"),  # Sensitive content.
    phrase(C.NOT_FOUND, "模型不存在"),  # No such model.
    phrase(C.RATE_LIMIT, "过", r"(?:并发数|频率|访问量)过[高大]"),  # Too much traffic.
)
